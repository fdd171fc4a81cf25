"""The compile cache, shared by processes such as Dask's workers."""

from klaster.kernels.jit import _KeyNamedFiles
from klaster.kernels.trees import forest


def test_two_processes_that_save_at_once_do_not_swap_their_code(tmp_path):
    first, second = (_KeyNamedFiles(str(tmp_path), "kernel", (0, 0)) for _ in range(2))
    save_data = first._save_data

    def let_the_second_finish_first(name, data):
        second._load_index = dict  # it read the index while that was still empty
        second.save("for floats", "code for floats")
        save_data(name, data)

    first._save_data = let_the_second_finish_first
    first.save("for integers", "code for integers")
    assert first.load("for floats") in (None, "code for floats")
    assert first.load("for integers") == "code for integers"


def test_an_index_from_another_release_is_ignored(tmp_path, monkeypatch):
    files = _KeyNamedFiles(str(tmp_path), "kernel", (0, 0))
    files.save(forest.Edges, "code")
    monkeypatch.delattr(forest, "Edges")
    assert files.load("anything") is None
