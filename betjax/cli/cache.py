"""Compiled code, kept on disk between runs of the command."""

import contextlib
import os
from pathlib import Path

import jax


def cache_compilations() -> None:
    """Keep compiled code between runs, unless JAX is already told where to, or no folder is this user's alone."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "betjax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX runs what it finds in there.
        private = os.name != "posix" or (folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022)
        if private and os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
