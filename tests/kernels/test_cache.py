"""The compile cache: whatever is wrong with it, a kernel is only compiled again."""

import numba
import pytest

from klaster.kernels import cache, jit


def doubled(number):
    return 2 * number


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_source_digest", lambda module: "as written")
    return tmp_path / "klaster"


def came_from_the_cache(number=21):
    kernel = jit.kernel(doubled)  # as in a new process
    assert kernel(number) == 2 * number
    return bool(kernel.stats.cache_hits)


def test_each_signature_is_compiled_once(folder):
    assert [came_from_the_cache(n) for n in (21, 0.5, 21, 0.5)] == [False, False, True, True]


def test_an_edit_compiles_again(folder, monkeypatch):
    came_from_the_cache()
    monkeypatch.setattr(cache, "_source_digest", lambda module: "edited")
    assert not came_from_the_cache()


@pytest.mark.parametrize(
    "damage",
    [lambda code: b"", lambda code: code[:900], lambda code: code[:900] + bytes(99) + code[999:]],
)
def test_a_damaged_file_is_replaced(folder, damage):
    came_from_the_cache()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [came_from_the_cache(), came_from_the_cache()] == [False, True]


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file in the folder's place")
    assert [came_from_the_cache(), came_from_the_cache()] == [False, False]
