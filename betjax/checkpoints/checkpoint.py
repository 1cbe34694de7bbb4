"""Saving a comparison and resuming it. docs/checkpoints.md describes the format."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from betjax.checkpoints import archive, format_1
from betjax.checkpoints.codec import Codec, NeedsTest, describes
from betjax.comparison.attribution import Attribution
from betjax.comparison.comparison import Comparison, Pipeline
from betjax.comparison.engine import Engine, Program
from betjax.core.protocol import BettingTest
from betjax.encoding.block import Block

FORMAT = "betjax checkpoint"
VERSION = 2

_PROGRESS = ("options", "history", "rows", "used", "repeated", "batches", "saturated", "findings", "memory", "winnings")
_TABLE = ("schema", "encoder", "context")
_PROBE_PAIRS = 128

Path = str | os.PathLike[str]


def save(comparison: Comparison, path: Path) -> None:
    """Write everything needed to go on."""
    codec, pipeline = Codec({}), comparison.pipeline
    manifest = {"format": FORMAT, "version": VERSION, "test": codec.encode(comparison.test)}
    if codec.met_own and pipeline:
        manifest["probe"] = codec.encode(_probe(pipeline.engine.program))
    manifest |= {name: codec.encode(getattr(comparison, name)) for name in _PROGRESS}
    if pipeline:
        manifest |= {name: codec.encode(getattr(pipeline, name)) for name in _TABLE}
        manifest["engine"] = _encode_engine(pipeline.engine, codec)
    if pipeline and pipeline.attribution:
        engine = pipeline.attribution.caught_up()
        manifest["attribution"] = _encode_engine(engine, codec) | {"test": codec.encode(engine.program.test)}
    archive.write(path, manifest, codec.arrays)


def load(path: Path, test: BettingTest | None) -> Comparison:
    """Read it back, with the user's own `test` if the file cannot describe it."""
    manifest, arrays = archive.read(path)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise archive.damaged(path)
    if (version := manifest.get("version")) not in (1, VERSION):
        raise ValueError(
            f"{path} has format version {version}, and this betjax reads up to version {VERSION}: upgrade betjax"
        )
    try:
        return _restore(format_1.migrate(manifest, arrays) if version == 1 else manifest, Codec(arrays), test)
    except NeedsTest as own:
        raise ValueError(f"the test in {path} holds your own {own}: pass it again, as load(path, test=...)") from None
    except _Mismatch as mismatch:
        raise ValueError(f"the test given differs from the one saved in {path}: {mismatch}") from None
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or holds something unknown to this betjax: {error}") from error


class _Mismatch(Exception):
    """The test given is not the one that was saved."""


def _restore(manifest: dict[str, Any], codec: Codec, given: BettingTest | None) -> Comparison:
    test = codec.decode(manifest["test"]) if given is None else _as_saved(given, manifest["test"], codec)
    progress = {name: codec.decode(manifest[name]) for name in _PROGRESS}
    comparison = Comparison.start(test, progress["options"])._replace(test=test, **progress)
    if "engine" not in manifest:
        return comparison
    engine, attribution = _decode_engine(manifest["engine"], codec, test), None
    if "probe" in manifest and not np.allclose(
        _probe(engine.program), codec.decode(manifest["probe"]), rtol=1e-3, atol=1e-4, equal_nan=True
    ):
        raise _Mismatch("they bet differently on the same data")
    if saved := manifest.get("attribution"):
        columnwise = _decode_engine(saved, codec, codec.decode(saved["test"]))
        attribution = Attribution(engine.program, comparison.options.seed, columnwise)
    table = {name: codec.decode(manifest[name]) for name in _TABLE}
    return comparison._replace(pipeline=Pipeline(**table, engine=engine, attribution=attribution))


def _as_saved(given: BettingTest, saved: Any, codec: Codec) -> BettingTest:
    for test in (given, given.one_sided()):
        if describes(saved, codec.encode(test)):
            return test
    raise _Mismatch("their parts or settings are not the same")


def _encode_engine(engine: Engine, codec: Codec) -> dict[str, Any]:
    state = tuple(leaf for leaf in jax.tree.leaves(engine.state) if leaf.size)
    saved = {"shape": engine.program.shape, "pending": engine.pending, "level": engine.level, "state": state}
    return {name: codec.encode(value) for name, value in saved.items()}


def _decode_engine(saved: dict[str, Any], codec: Codec, test: BettingTest) -> Engine:
    shape, pending, level, arrays = (codec.decode(saved[name]) for name in ("shape", "pending", "level", "state"))
    program = Program(test, shape, pending.rows.shape[2], pending.rows.dtype == np.float64)
    outline, found = program.outline(), iter(arrays)
    if [array.shape for array in arrays] != [leaf.shape for leaf in jax.tree.leaves(outline) if leaf.size]:
        raise _Mismatch("their states have different shapes")
    with jax.enable_x64(program.precise):
        state = jax.tree.map(
            lambda leaf: _as_leaf(next(found) if leaf.size else np.zeros(leaf.shape), leaf.dtype), outline
        )
    return Engine(program, state, pending, program.play(state, pending)[0] if pending.rounds else state, level)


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
    return program.play(program.start(0), Block.of_pairs(data.astype(program.dtype)))[1][0]
