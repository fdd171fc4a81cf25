"""The decorators that compile kernels, lazily, into a cache that notices every edit."""

import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import TypeVar, cast
from uuid import uuid4

import numba
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import Codegen, JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGE_PARENT = Path(__file__).parents[2]
_KERNEL_IMPORT = re.compile(rb"^from (klaster\.kernels\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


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


def _compile(function: Function, entry: bool, **options: object) -> Function:
    # Kernels are handed every array they use. Without Numba's allocator, calls between them
    # skip the atomic reference counts that threads would otherwise fight over.
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=True,
        _nrt=False,
        pipeline_class=_KernelCompiler,
        **{"fastmath": False, **options},
    )
    if entry:
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


class _KernelCompiler(Compiler):  # type: ignore[misc]
    """Numba's compiler, without the steps that only lengthen the first run."""

    def define_pipelines(self) -> object:
        state = self.state
        library = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code. The wrapper that unpacks its arguments is long, and is not optimised."""

    def add_ir_module(self, module: ir.Module) -> None:
        if module.name == "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code. Each kernel that calls it optimises and compiles a copy of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> SimpleNamespace:
        return SimpleNamespace(set_env=lambda name, environment: None)  # there is no code to patch


class _KernelCache(NullCache):  # type: ignore[misc]
    """One file for each compiled signature, named after everything that its code depends on.

    Numba's own cache misses an edit to an imported helper, lets two processes give one file to
    different signatures, and hands damaged machine code to LLVM, which ends the process. Here a
    file that is missing, damaged or unwritable only means compiling again.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        for code in read_cached(self._file_name(signature, context.codegen())):
            # After an upgrade, the file may name a type of argument that has moved or gone.
            with suppress(AttributeError, ImportError):
                return CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        write_cached(self._file_name(signature, compiled.codegen), dumps(compiled._reduce()))

    def _file_name(self, signature: object, codegen: Codegen) -> str:
        name, module = self.function.__qualname__, self.function.__module__
        compiler = sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple()
        key = repr((_source_digest(module), name, signature, compiler))
        return f"{self.function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def read_cached(name: str) -> Iterator[bytes]:
    """Yield each undamaged copy of what `write_cached` has kept under `name`."""
    for folder in _cache_folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(content).digest() == checksum:
                yield content


def write_cached(name: str, content: bytes) -> None:
    """Keep what is slow to make for later runs, if there is a folder that can be written."""
    for folder in _cache_folders():
        draft = folder / f"{uuid4().hex}.tmp"
        with suppress(OSError):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(folder / name)
                return
            finally:
                draft.unlink(missing_ok=True)


def _cache_folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "klaster")]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("klaster", False))]


@cache
def _source_digest(module: str) -> str:
    source = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    imported = "".join(_source_digest(name.decode()) for name in _KERNEL_IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("klaster").info("Compiling for this processor. Later runs skip this step.")
