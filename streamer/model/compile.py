"""Compiler settings and the cache of compiled code."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "reassoc"},  # Not nnan or ninf: NaN marks a missing value.
    "_nrt": False,  # No reference counts, so array views are free and allocation does not compile.
}


def _cache_folder() -> Path:
    """Named after all kernel sources, because numba watches only a function's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamer")
    folder = Path(root, hashlib.blake2b(sources, digest_size=8).hexdigest())
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


CACHE = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that other kernels call."""
    return cast(Function, numba.njit(function, **OPTIONS))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and cache it if there is a writable place."""
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    try:
        return cast(Function, numba.njit(function, cache=os.access(CACHE, os.W_OK), **OPTIONS))
    finally:
        numba.config.CACHE_DIR = previous
