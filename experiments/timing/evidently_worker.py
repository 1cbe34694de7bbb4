"""For each line on stdin, evidently's verdict on `x.csv` and `y.csv` in a folder. It imports nothing of betjax."""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import pandas as pd


def main(folder: Path) -> None:
    os.environ["DO_NOT_TRACK"] = "1"
    warnings.simplefilter("ignore")
    from evidently import Report
    from evidently.presets import DataDriftPreset

    for _ in sys.stdin:
        x, y = (pd.read_csv(folder / f"{side}.csv") for side in "xy")
        start = time.perf_counter()
        drifted = Report([DataDriftPreset()]).run(y, x).dict()["metrics"][0]["value"]
        verdicts = {"evidently, any column": drifted["count"] > 0, "evidently, half of them": drifted["share"] >= 0.5}
        print(json.dumps(verdicts | {"evidently s": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
