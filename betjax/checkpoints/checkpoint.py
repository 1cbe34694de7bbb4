"""Saving a comparison and resuming it. docs/checkpoints.md describes the format."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from betjax.checkpoints import archive
from betjax.checkpoints.codec import Codec, NeedsTest
from betjax.comparison.attribution import Deputy
from betjax.comparison.comparison import Comparison, Reading
from betjax.comparison.engine import Engine, Program
from betjax.comparison.history import History
from betjax.core.protocol import BettingTest
from betjax.encoding.categories import Category
from betjax.encoding.encoder import Encoder
from betjax.encoding.moments import Moments
from betjax.encoding.numeric import Scaling
from betjax.tables.options import Options
from betjax.tables.schema import Schema

FORMAT = "betjax checkpoint"
VERSION = 1

_RECORDS = (Options, History, Schema, Encoder, Scaling, Moments, Category)
_PROGRESS = ("options", "history", "rows", "repeated", "batches", "saturated", "stamps")
_TABLE = ("schema", "encoder", "opening")
_PROBE_PAIRS = 128

Path = str | os.PathLike[str]


def save(comparison: Comparison, path: Path) -> None:
    """Write everything needed to go on."""
    codec, reading = Codec({}, _RECORDS), comparison.reading
    manifest = {"format": FORMAT, "version": VERSION, "test": codec.encode(comparison.test)}
    if codec.met_foreign and reading:
        manifest["probe"] = codec.encode(_probe(reading.engine.program))
    manifest |= {name: codec.encode(getattr(comparison, name)) for name in _PROGRESS}
    if reading:
        manifest |= {name: codec.encode(getattr(reading, name)) for name in _TABLE}
        manifest["engine"] = _encode_engine(reading.engine, codec)
    if reading and reading.deputy:
        engine = reading.deputy.caught_up()
        manifest["deputy"] = _encode_engine(engine, codec) | {"test": codec.encode(engine.program.test)}
    archive.write(path, manifest, codec.arrays)


def load(path: Path, test: BettingTest | None) -> Comparison:
    """Read it back, with the user's own `test` if the file cannot describe it."""
    manifest, arrays = archive.read(path)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise archive.damaged(path)
    if (version := manifest.get("version")) != VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this betjax reads version {VERSION}: upgrade betjax"
        )
    try:
        return _restore(manifest, Codec(arrays, _RECORDS), test)
    except NeedsTest as foreign:
        raise ValueError(
            f"the test in {path} holds your own {foreign}: pass it again, as load(path, test=...)"
        ) from None
    except _Mismatch as mismatch:
        raise ValueError(f"the test given differs from the one saved in {path}: {mismatch}") from None
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or holds something unknown to this betjax: {error}") from error


class _Mismatch(Exception):
    """The test given is not the one that was saved."""


def _restore(manifest: dict[str, Any], codec: Codec, test: BettingTest | None) -> Comparison:
    if test is None:
        test = codec.decode(manifest["test"])
    elif codec.encode(test) != manifest["test"]:
        raise _Mismatch("their parts or settings are not the same")
    progress = {name: codec.decode(manifest[name]) for name in _PROGRESS}
    comparison = Comparison.start(test, progress["options"])._replace(**progress)
    if "engine" not in manifest:
        return comparison
    engine, deputy = _decode_engine(manifest["engine"], codec, test), None
    if "probe" in manifest and not np.allclose(
        _probe(engine.program), codec.decode(manifest["probe"]), rtol=1e-3, atol=1e-4, equal_nan=True
    ):
        raise _Mismatch("they bet differently on the same data")
    if saved := manifest.get("deputy"):
        deputy = Deputy(
            engine.program, comparison.options.seed, _decode_engine(saved, codec, codec.decode(saved["test"]))
        )
    schema, encoder, opening = (codec.decode(manifest[name]) for name in _TABLE)
    return comparison._replace(reading=Reading(schema, encoder, opening, engine, deputy))


def _encode_engine(engine: Engine, codec: Codec) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(engine.state)
    state = {jax.tree_util.keystr(path): codec.encode(leaf) for path, leaf in leaves}
    return {"shape": codec.encode(engine.program.shape), "pending": codec.encode(engine.pending), "state": state}


def _decode_engine(saved: dict[str, Any], codec: Codec, test: BettingTest) -> Engine:
    pending = codec.decode(saved["pending"])
    program = Program(test, codec.decode(saved["shape"]), pending.shape[2], pending.dtype == np.float64)
    leaves, structure = jax.tree.flatten_with_path(program.outline())
    outline = {jax.tree_util.keystr(path): leaf for path, leaf in leaves}
    found = {path: codec.decode(node) for path, node in saved["state"].items()}
    if {path: leaf.shape for path, leaf in found.items()} != {path: leaf.shape for path, leaf in outline.items()}:
        raise _Mismatch("their states have different shapes")
    with jax.enable_x64(program.precise):
        state = jax.tree.unflatten(structure, [_as_leaf(found[path], leaf.dtype) for path, leaf in outline.items()])
    return Engine(program, state, pending, program.play(state, pending)[0] if pending.size else state)


def _as_leaf(saved: Any, dtype: Any) -> jax.Array:
    return jnp.asarray(saved.astype(dtype)) if isinstance(saved, np.ndarray) else saved


def _probe(program: Program) -> np.ndarray:
    """The wealth on fixed made-up data. Unlike a hash of code, this survives renaming and new Python versions."""
    pairs = max(_PROBE_PAIRS, 2 * program.block)
    waves = np.sin(np.arange(2 * pairs * program.width, dtype=float) ** 2).reshape(2, pairs, -1)
    waves[0] += 0.5
    data = waves * np.where(np.arange(pairs) % 8 == 7, 4.0 ** (np.arange(pairs) % 7), 1)[:, None]
    if bounds := program.test.domain.bounds:
        data = data.clip(np.ravel(bounds[0]), np.ravel(bounds[1]))
    state, paths = program.start(0), []
    for start in range(0, pairs, program.chunk):
        state, report = program.play(state, data[:, start : start + program.chunk])
        paths.append(report[0])
    return np.concatenate(paths)
