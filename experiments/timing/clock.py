"""Timing calls, and reading a process's memory."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import jax

Call = Callable[[], object]

_STATUS = Path("/proc/self/status")


def seconds(call: Call) -> float:
    """The wall time of one call, until its arrays are ready."""
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def steady(call: Call, budget: float = 0.5) -> float:
    """The median time of a call that is already warm, repeated for about `budget` seconds."""
    times = [seconds(call)]
    while sum(times) < budget:
        times.append(seconds(call))
    return statistics.median(times)


def side_by_side(*calls: Call, rounds: int = 5, budget: float = 0.2) -> list[float]:
    """Each call's steady time. They take turns, so that a noisy machine slows them alike."""
    for call in calls:
        seconds(call)
    turns = [[steady(call, budget) for call in calls] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def megabytes(field: str) -> float:
    """`VmRSS`, the memory in use, or `VmHWM`, its peak. Only Linux tells."""
    found = _STATUS.exists() and re.search(rf"{field}:\s*(\d+) kB", _STATUS.read_text())
    return int(found[1]) / 1024 if found else float("nan")


def reset_peak_memory() -> None:
    """Start `VmHWM` again from the memory now in use."""
    if _STATUS.exists():
        _STATUS.with_name("clear_refs").write_text("5")
