"""The decorators that compile kernels, lazily, into a cache that notices every edit."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE_PARENT = Path(__file__).parents[2]
_KERNEL_IMPORT = re.compile(rb"^from (klaster\.kernels\.[\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and rounds as written."""
    return _compile(function, entry=True)


def helper(function: Function) -> Function:
    """Compile a function that only other kernels call, which takes less time."""
    return _compile(function, entry=False)


def inlined(function: Function) -> Function:
    """Compile a small helper of a hot loop, to be merged into each caller."""
    return _compile(function, entry=False, forceinline=True)


def summing(function: Function) -> Function:
    """Compile a helper whose sums may be reordered, so that they vectorise."""
    return _compile(function, entry=False, fastmath={"reassoc", "contract"})


def _compile(function: Function, entry: bool, **options: Any) -> Function:
    # Kernels are handed every array they use. Without Numba's allocator, calls between them
    # skip the atomic reference counts that threads would otherwise fight over.
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=True,
        _nrt=False,
        **{"fastmath": False, **options},
    )
    if entry:
        with suppress(RuntimeError):  # no writable folder: compile on each run
            dispatcher._cache = _SourceKeyedCache(function)
    return cast(Function, dispatcher)


class _KeyNamedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba numbers its files, so two processes could give one name to different signatures."""

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6]))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})  # a lost entry is only compiled again

    def _load_index(self) -> Any:
        # After an upgrade, the index may name types of arguments that have moved or gone.
        with suppress(AttributeError, ImportError):
            return super()._load_index()
        return {}


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches a kernel's own file; this one also watches the files it imports."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _KeyNamedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        sources = _source_digest(self._py_func.__module__)
        return (*super()._index_key(signature, codegen), sources, numba.config.BOUNDSCHECK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which takes longer than a small analysis.
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled


@cache
def _source_digest(module: str) -> str:
    source = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    imported = "".join(_source_digest(name.decode()) for name in _KERNEL_IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("klaster").info("Compiling for this processor. Later runs skip this step.")
