"""What is slow to make, kept on disk for later runs: compiled kernels, and the page's script."""

import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

import numba
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_PACKAGE_PARENT = Path(__file__).parents[2]
_KERNEL_IMPORT = re.compile(rb"^from (klaster\.kernels\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):  # type: ignore[misc]
    """One file for each compiled signature, named after everything that its code depends on.

    Numba's own cache misses an edit to an imported helper, lets two processes give one file to
    different signatures, and hands damaged machine code to LLVM, which ends the process. Here a
    file that is missing, damaged or unwritable only means compiling again.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        """Return the compiled signature, or None if it has to be compiled."""
        for code in read_cached(self._file_name(signature, context.codegen())):
            # After an upgrade, the file may name a type of argument that has moved or gone.
            with suppress(AttributeError, ImportError):
                return CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        """Keep a signature that has just been compiled."""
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
