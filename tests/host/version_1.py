"""The version-1 checkpoint that every later release must open.

`python -m tests.host.version_1` writes it and its expected results. Do not run that after the format is released.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from betjax.host.monitor import Monitor

CHECKPOINT = Path(__file__).with_name("version_1.npz")
EXPECTED = Path(__file__).with_name("version_1.json")


def batch(number):
    """Two small tables, made without a random generator, whose output may change between NumPy versions."""

    def sample(start, shift):
        noise = (np.arange(start, start + 3 * 75, dtype=np.int64) ** 3 % 10_007 / 10_007).reshape(3, 75)
        return pd.DataFrame(
            {
                "amount": np.where(noise[0] < 0.1, np.nan, noise[1] + shift),
                "plan": np.array(["free", "team", "année"])[(3 * noise[2]).astype(int)],
                "seen": pd.to_datetime(1_700_000_000 + (600 * noise[0]).astype(int), unit="s"),
            }
        )

    return sample(1000 * number + 100, 0.0), sample(1000 * number + 600, 0.25)


def summary(result):
    columns = result.explain()
    return {
        "stopping_time": result.stopping_time,
        "log_wealth": result.log_wealth.round(4).tolist(),
        "log_evalues": columns["log_evalue"].sort_index().round(4).tolist(),
        "x": columns["x"].sort_index().tolist(),
    }


if __name__ == "__main__":
    monitor = Monitor(alpha=0.001, seed=1, shuffle=False)
    saved = summary(monitor.update(*batch(0)))
    monitor.save(CHECKPOINT)
    CHECKPOINT.chmod(0o644)
    EXPECTED.write_text(json.dumps({"saved": saved, "resumed": summary(monitor.update(*batch(1)))}) + "\n")
