"""klaster: which groups are in a table, whether they are real, and what sets each apart.

Each name is imported on first use, so that the command starts at once. ``__init__.pyi`` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
