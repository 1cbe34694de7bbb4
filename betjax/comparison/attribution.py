"""The column report for a test that keeps no evidence about columns."""

import numpy as np

from betjax.comparison.engine import Engine, Program
from betjax.encoding.numeric import LARGEST
from betjax.recipes.auto import columnwise

_STREAM_BACKLOG_CELLS = 1 << 19
_FINAL_BACKLOG_CELLS = 1 << 24
_PIECE_PAIRS = 256  # Smaller pieces are joined, since each one that is fed replays a block.


class Deputy:
    """`columnwise()` on the same pairs. It lags by a bounded backlog, so a report nobody reads costs little."""

    def __init__(self, main: Program, seed: int, engine: Engine | None = None, backlog: tuple[np.ndarray, ...] = ()):
        self._main, self._seed, self._progress = main, seed, (engine, backlog)

    def told(self, pairs: np.ndarray, final: bool) -> "Deputy":
        """A deputy with more pairs to read. It lags further if no batch will follow theirs."""
        engine, backlog = self._progress
        if backlog and backlog[-1].shape[1] < _PIECE_PAIRS:
            backlog, pairs = backlog[:-1], np.concatenate([backlog[-1], pairs], axis=1)
        backlog = (*backlog, pairs)
        deputy = Deputy(self._main, self._seed, engine, backlog)
        if sum(piece.size for piece in backlog) > (_FINAL_BACKLOG_CELLS if final else _STREAM_BACKLOG_CELLS):
            deputy.caught_up()
        return deputy

    def caught_up(self) -> Engine:
        """Its engine, having read every pair."""
        engine, backlog = self._progress
        if engine is None:
            width = self._main.width
            engine = Engine.start(Program(columnwise(), (width,), width, self._main.precise), self._seed)
        for pairs in backlog:
            engine, _, _ = engine.feed(np.where(np.isinf(pairs), pairs, pairs.clip(-LARGEST, LARGEST)))
        self._progress = engine, ()
        return engine
