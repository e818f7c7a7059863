"""Compiler settings and the cache of compiled code."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math flags: NaN marks a missing value, and results must not depend on the processor.
OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,  # No reference counts, so array views are free and allocation does not compile.
}


def _cache_folder() -> Path:
    """Named after all kernel sources, because numba watches only a function's own file."""
    here = Path(__file__).parent
    paths = [*sorted(here.glob("*.py")), *sorted(here.parent.glob("windows/*.py")), here.parent / "batch.py"]
    sources = b"".join(path.read_bytes() for path in paths)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamer")
    folder = Path(root, hashlib.blake2b(sources, digest_size=8).hexdigest())
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


CACHE = _cache_folder()
_compiler: Callable[..., Any] = numba.njit  # Its stubs lack some options.


class _Unbuilt(JITCodeLibrary):
    """A kernel's code, left as LLVM's input. A kernel only ever runs inlined in an entry, yet numba would
    optimise it and make its machine code by itself, and again in each kernel that calls it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # There is no machine code to give one to.


class _KernelCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: object, *rest: Any) -> None:
        super().__init__(typing, target, _Unbuilt(target.codegen(), "kernel"), *rest)


def kernel(function: Function) -> Function:
    """Compile a function that other kernels call."""
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
    return cast(Function, _compiler(forceinline=True, **unwrapped, **OPTIONS)(function))


def macro(function: Function) -> Function:
    """A kernel pasted into its callers, for results that numba cannot return: tuples holding records."""
    return cast(Function, _compiler(inline="always", **OPTIONS)(function))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and cache it if there is a writable place."""
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)
    try:
        return cast(
            Function, _compiler(cache=os.access(CACHE, os.W_OK), no_cfunc_wrapper=True, **OPTIONS)(function)
        )
    finally:
        config.CACHE_DIR = previous


def specialised(function: Any, *sample: Any) -> Callable[..., Any]:
    """An entry's machine code for arguments of the same types as `sample`."""
    return function.compile(tuple(map(numba.typeof, sample)))
