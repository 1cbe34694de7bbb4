"""Saving a monitor or a detector, and resuming it. docs/checkpoints.md describes the format."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from betjax.checkpoints import archive, format_1, format_2
from betjax.checkpoints.codec import Codec, NeedsTest, describes, without_panels
from betjax.core.protocol import BettingTest
from betjax.data.block import Block
from betjax.monitoring.attribution import Attribution
from betjax.monitoring.comparison import host_domain
from betjax.monitoring.engine import Engine, Program
from betjax.monitoring.record import Record

FORMAT = "betjax checkpoint"
VERSION = 3

_PROBE_PAIRS = 128

Path = str | os.PathLike[str]


def save(state: Any, test: BettingTest, path: Path) -> None:
    """Write everything needed to go on. `test` is the one that the user gave, as the state holds it."""
    codec = _EngineCodec({})
    manifest = {"format": FORMAT, "version": VERSION, "test": codec.encode(test), "state": codec.encode(state)}
    archive.write(path, manifest, codec.arrays)


def load(path: Path, test: BettingTest | None) -> Any:
    """Read it back, with the user's own `test` if the file cannot describe it."""
    manifest, arrays = archive.read(path)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise archive.damaged(path)
    if (version := manifest.get("version")) not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {version}, and this betjax reads up to version {VERSION}: upgrade betjax"
        )
    try:
        manifest, codec = format_1.migrate(manifest, arrays) if version == 1 else manifest, _EngineCodec(arrays)
        codec.upgrades = {} if version == VERSION else format_2.UPGRADES
        codec.adopt(manifest["test"], test, older=version != VERSION)
        return codec.decode(manifest["state"])
    except NeedsTest as own:
        raise ValueError(f"the test in {path} holds your own {own}: pass it again, as load(path, test=...)") from None
    except _Mismatch as mismatch:
        raise ValueError(f"the test given differs from the one saved in {path}: {mismatch}") from None
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or holds something unknown to this betjax: {error}") from error


class _Mismatch(Exception):
    """The test given is not the one that was saved."""


class _EngineCodec(Codec):
    """Also encodes a test that is part of the way through a stream."""

    _probed, _saved_test, _test = False, None, None

    def adopt(self, saved: Any, given: BettingTest | None, older: bool) -> None:
        """Settle which test is meant wherever the file describes the `saved` one.

        A test that adds to the default one, or an `older` default, goes on with the experts that it was saved with.
        """
        tests = [] if given is None else [given, given.one_sided()]
        nodes = list(map(self.encode, tests))
        same = next((test for test, node in zip(tests, nodes, strict=True) if describes(saved, node)), None)
        alike = (older or self.own_parts) and any(describes(*map(without_panels, (saved, node))) for node in nodes)
        if tests and not (same or alike):
            raise _Mismatch("their parts or settings are not the same")
        self._test, self._saved_test = same or self.decode(saved), saved

    def encode(self, value: Any) -> Any:
        if isinstance(value, Record):
            value = value.packed()
        if isinstance(value, Attribution):
            return {"attribution": self.encode(value.caught_up())}
        if not isinstance(value, Engine):
            return super().encode(value)
        program, state = value.program, tuple(leaf for leaf in jax.tree.leaves(value.state) if leaf.size)
        saved: dict[str, Any] = {
            "engine": program.test,
            "shape": program.shape,
            "pending": value.pending,
            "level": value.level,
        }
        if self.own_parts and not self._probed:
            saved["probe"], self._probed = _probe(program), True
        return {name: self.encode(part) for name, part in (saved | {"state": state}).items()}

    def decode(self, node: Any) -> Any:
        match node:
            case dict() if node == self._saved_test:
                return self._test
            case {"is": "comparison"}:
                comparison = super().decode(node)
                return comparison._replace(domain=host_domain(comparison.test))
            case {"is": _}:
                return super().decode(node)
            case {"attribution": saved}:
                engine = self.decode(saved)
                return Attribution(engine.program, 0, engine)
            case {"engine": _}:
                return _engine(**{name: self.decode(part) for name, part in node.items()})
        return super().decode(node)


def _engine(engine: BettingTest, shape: Any, pending: Block, level: float, state: tuple, probe: Any = None) -> Engine:
    program = Program(engine, shape, pending.rows.shape[2], pending.rows.dtype == np.float64)
    outline, found = program.outline(), iter(state)
    if [array.shape for array in state] != [leaf.shape for leaf in jax.tree.leaves(outline) if leaf.size]:
        raise _Mismatch("their states have different shapes")
    if probe is not None and not np.allclose(_probe(program), probe, rtol=1e-3, atol=1e-4, equal_nan=True):
        raise _Mismatch("they bet differently on the same data")
    with jax.enable_x64(program.precise):
        state = jax.tree.map(lambda leaf: _as_leaf(next(found) if leaf.size else np.zeros(leaf.shape), leaf), outline)
    return Engine(program, state, pending, program.play(state, pending)[0] if pending.rounds else state, level)


def _as_leaf(saved: Any, like: Any) -> jax.Array:
    return jnp.asarray(saved.astype(like.dtype)) if isinstance(saved, np.ndarray) else saved


def _probe(program: Program) -> np.ndarray:
    """The wealth on fixed made-up data. Unlike a hash of code, this survives renaming and new Python versions."""
    pairs = max(_PROBE_PAIRS, 2 * program.block)
    waves = np.sin(np.arange(2 * pairs * program.width, dtype=float) ** 2).reshape(2, pairs, -1)
    waves[0] += 0.5
    data = waves * np.where(np.arange(pairs) % 8 == 7, 4.0 ** (np.arange(pairs) % 7), 1)[:, None]
    if bounds := program.test.domain.bounds:
        data = data.clip(np.ravel(bounds[0]), np.ravel(bounds[1]))
    return program.play(program.start(0), Block.of_pairs(data.astype(program.dtype)))[1][0]
