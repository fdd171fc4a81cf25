from hypothesis import settings

# Seeded and untimed: a first call may compile.
settings.register_profile(
    "klaster", derandomize=True, deadline=None, max_examples=40, database=None
)
settings.load_profile("klaster")
