"""The column report for a test that keeps no evidence about columns."""

import numpy as np

from betjax.data.block import Block
from betjax.data.numeric import LARGEST
from betjax.monitoring.engine import Engine, Program
from betjax.recipes.auto import columnwise

_STREAM_BACKLOG_CELLS = 1 << 19
_FINAL_BACKLOG_CELLS = 1 << 24
_PIECE_ROUNDS = 256  # Smaller pieces are joined, since each one that is fed replays a block.


class Attribution:
    """`columnwise()` on the same rounds. It lags by a bounded backlog, so a report nobody reads costs little."""

    def __init__(self, main: Program, seed: int, engine: Engine | None = None, backlog: tuple[Block, ...] = ()):
        self._main, self._seed, self._progress = main, seed, (engine, backlog)

    def told(self, block: Block, final: bool) -> "Attribution":
        """With more rounds to read. It lags further if no batch will follow theirs."""
        engine, backlog = self._progress
        if backlog and backlog[-1].rounds < _PIECE_ROUNDS:
            backlog, block = backlog[:-1], backlog[-1].followed_by(block)
        backlog = (*backlog, block)
        attribution = Attribution(self._main, self._seed, engine, backlog)
        if sum(piece.rows.size for piece in backlog) > (_FINAL_BACKLOG_CELLS if final else _STREAM_BACKLOG_CELLS):
            attribution.caught_up()
        return attribution

    def caught_up(self) -> Engine:
        """Its engine, having read every round."""
        engine, backlog = self._progress
        if engine is None:
            engine = Engine.start(Program.shared(columnwise(), self._main.width, self._main.precise), self._seed)
        for rows, sides in backlog:
            engine, _, _ = engine.feed(Block(np.where(np.isinf(rows), rows, rows.clip(-LARGEST, LARGEST)), sides))
        self._progress = engine, ()
        return engine
