"""Time, power and false alarms beside evidently's `DataDriftPreset`, on the same rows of real tables.

Both have their default settings. evidently runs in an environment of its own, which `make peers` sets up.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

import betjax as bj
from experiments import common
from experiments.traps import real_table

TABLES = {
    "ggplot2/diamonds": ["carat", "depth", "table", "price", "x", "cut", "color", "clarity"],
    "nycflights13/flights": ["dep_delay", "arr_delay", "air_time", "distance", "hour", "carrier", "origin"],
    "AER/CPS1988": ["wage", "education", "experience", "ethnicity", "smsa", "region", "parttime"],
}
SIZES = (500, 5000)  # evidently takes other statistics above 1,000 rows

CHANGES: dict[str, Callable[[pd.Series, Generator], pd.Series | np.ndarray]] = {
    "none": lambda column, rng: column,
    "a column times 1.1": lambda column, rng: column * 1.1,
    "5% of a column set to its median": lambda column, rng: column.mask(
        rng.random(len(column)) < 0.05, column.median()
    ),
    "a column joined to the wrong rows": lambda column, rng: rng.permutation(column),
}


def cases(trials: int, tables: Sequence[str]) -> Iterator[tuple[dict[str, object], pd.DataFrame, pd.DataFrame]]:
    """Disjoint random rows of one table, with a change to one of the first three columns of the second part."""
    rng = np.random.default_rng(0)
    for name in tables:
        table = real_table(name)[TABLES[name]]
        table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
        for rows in SIZES:
            for change, changed in CHANGES.items():
                for trial in range(trials):
                    drawn, column = table.sample(2 * rows, random_state=rng), table.columns[trial % 3]
                    x, y = (part.reset_index(drop=True) for part in (drawn[:rows], drawn[rows:]))
                    yield {"rows": rows, "change": change}, x, y.assign(**{column: changed(y[column], rng)})


def timed_verdict(x: pd.DataFrame, y: pd.DataFrame) -> dict[str, object]:
    start = time.perf_counter()
    result = bj.two_sample_test(x, y)
    result.explain()
    return {"betjax": result.rejected, "betjax s": time.perf_counter() - start}


def main(argv: Sequence[str] | None = None) -> None:
    options = common.parser(__doc__)
    options.add_argument("--python", required=True, help="an interpreter that has evidently")
    options.add_argument("--trials", type=int, default=10, help="for each table, size and change")
    args = options.parse_args(argv)
    command, rows = [args.python, str(Path(__file__).parent / "timing" / "evidently_worker.py")], []
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*command, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker,
    ):
        for case, x, y in cases(1 if args.quick else args.trials, list(TABLES)[: 1 if args.quick else None]):
            for side, table in (("x", x), ("y", y)):
                table.to_csv(Path(folder, f"{side}.csv"), index=False)
            print(file=worker.stdin, flush=True)
            rows.append(case | json.loads(worker.stdout.readline()) | timed_verdict(x, y))
    groups = pd.DataFrame(rows).groupby(["rows", "change"], sort=False)
    times = ["betjax s", "evidently s"]
    common.save(args.output, "peers", groups.mean().drop(columns=times).join(groups[times].median()).reset_index())


if __name__ == "__main__":
    main()
