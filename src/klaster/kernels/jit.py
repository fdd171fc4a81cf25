"""The decorators that compile kernels, lazily, into a cache that notices every edit."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeVar, cast

import numba
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from klaster.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])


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
        dispatcher._cache = KernelCache(function)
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
