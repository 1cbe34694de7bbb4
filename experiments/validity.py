"""How often is there a false alarm on data as people bring it, with no options set, and how much power remains?"""

import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiments import common, traps


def rates(name: str, case: traps.Case, runs: int, seed: int) -> tuple[float, float]:
    """The share of runs that reject, and the share that say "cannot tell"."""
    results = (case(np.random.default_rng([seed, zlib.crc32(name.encode()), run])) for run in range(runs))
    rejected, undecided = np.mean([(result.rejected, bool(result.undecided)) for result in results], axis=0)
    return rejected, undecided


def main(argv: Sequence[str] | None = None) -> None:
    options = common.parser(__doc__)
    options.add_argument("--runs", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--only", default="", metavar="TEXT", help="just the cases with this in their name")
    args = options.parse_args(argv)
    rows = []
    for truth, cases in (("same", traps.QUIET), ("a faint drift", traps.FAINT_DRIFT), ("different", traps.FOUND)):
        chosen = [name for name in cases if args.only in name]
        for name in chosen[: 1 if args.quick else None]:
            rows.append((name, truth, *rates(name, cases[name], 2 if args.quick else args.runs, args.seed)))
    common.save(args.output, "validity", pd.DataFrame(rows, columns=["data", "truth", "rejected", "cannot tell"]))


if __name__ == "__main__":
    main()
