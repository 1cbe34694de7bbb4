"""Compiled code, kept on disk between runs of the command."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

MAX_BYTES = 256 * 2**20

_DAMAGED = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(\w+)'")


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """Use the command's own cache, unless JAX is already told where to keep one, or no folder is this user's alone."""
    folder = None if jax.config.values["jax_compilation_cache_dir"] else _private_folder()
    if folder is None:
        yield
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def heal(message: Warning | str, *details: Any) -> None:
        """JAX warns of a half-written entry at every run, and never replaces it while it is there."""
        if not (damaged := _DAMAGED.match(str(message))):
            return show(message, *details)
        for entry in folder.glob(f"{damaged[2]}-*"):
            entry.unlink(missing_ok=True)
        return None

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", _DAMAGED.pattern)
            warnings.showwarning = heal  # type: ignore[assignment]
            yield
    finally:
        _prune(folder)


def _private_folder() -> Path | None:
    """JAX runs what it finds in there."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "betjax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        private = os.name != "posix" or (folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022)
        if private and os.access(folder, os.W_OK):
            return folder
    return None


def _prune(folder: Path) -> None:
    """Delete the entries used least recently, down to the cap."""
    with contextlib.suppress(OSError):  # Another run may be doing the same.
        total = 0
        for entry in sorted(folder.glob("*-cache"), key=lambda entry: -entry.stat().st_atime):
            if (total := total + entry.stat().st_size) > MAX_BYTES:
                entry.unlink()
