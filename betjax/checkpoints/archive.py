"""A JSON document and the arrays that it refers to, in one file that is replaced atomically."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

_MANIFEST = "manifest.json"

Arrays = dict[str, np.ndarray]


def add_array(arrays: Arrays, array: np.ndarray) -> str:
    """Store an array under a hash of its contents, so that equal documents refer to equal arrays."""
    name = hashlib.blake2b(f"{array.dtype.str}{array.shape}".encode() + array.tobytes(), digest_size=10).hexdigest()
    arrays[name] = array
    return name


def write(path: str | os.PathLike[str], manifest: dict[str, Any], arrays: Arrays) -> None:
    """Write beside `path`, flush to the disk, and only then take its place."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    descriptor, temporary = tempfile.mkstemp(".partial", f".{target.name[:100]}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            _fill(file, manifest, arrays)
            file.flush()
            os.fsync(descriptor)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
        _sync(target.parent)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    """Until its folder is flushed too, a rename can be lost in a power cut. Some systems cannot flush one."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _fill(file: Any, manifest: dict[str, Any], arrays: Arrays) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str]) -> tuple[Any, Arrays]:
    """The document and the arrays. The zip format's checksums catch damage."""
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                # Nothing is ever written compressed, so a file that expands would only be a way to exhaust memory.
                expanded = sum(member.file_size for member in archive.zip.infolist())
                if expanded > os.fstat(file.fileno()).st_size or archive.zip.testzip():
                    raise zipfile.BadZipFile
                return json.loads(archive[_MANIFEST]), {name: archive[name] for name in archive if name != _MANIFEST}
        except Exception as error:  # a damaged zip file fails in a dozen ways
            raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> ValueError:
    """The error for a file that is not a whole checkpoint."""
    return ValueError(f"{path} is damaged, or is not a betjax checkpoint. Restore it from a backup")
