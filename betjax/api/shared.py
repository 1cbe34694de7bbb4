"""What a monitor and a detector have in common."""

import copy
import threading
from typing import Any


class Shared:
    """Threads that share it take turns, and a copy or a pickle gets a lock of its own."""

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_turn"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Shared":
        return copy.copy(self)  # The state is immutable.
