"""How fast is each test through each interface, and beside NumPy and other libraries? Run it on an idle machine."""

import multiprocessing
from collections.abc import Sequence

import pandas as pd
from tqdm import tqdm

from experiments import common
from experiments.timing import cases, ratios


def ratio_table(quick: bool) -> pd.DataFrame:
    measured = [ratios.batched_kernel(((64, 2),))] if quick else [measure() for measure in ratios.ALL]
    rows = [(what, top / bottom, 1e3 * top, 1e3 * bottom) for group in measured for what, top, bottom in group]
    return pd.DataFrame(rows, columns=["what", "ratio", "numerator ms", "denominator ms"])


def case_table(quick: bool) -> pd.DataFrame:
    chosen = [cases.Case("bounded_mean", "run", 100, 2)] if quick else cases.all_cases()
    # A new process for each, so that none inherits another's compiled code or peak memory.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as processes:
        return pd.DataFrame(tqdm(processes.imap(cases.measure, chosen), total=len(chosen), disable=None))


def main(argv: Sequence[str] | None = None) -> None:
    tables = {"ratios": ratio_table, "cases": case_table}
    options = common.parser(__doc__)
    options.add_argument("--only", choices=tables, help="make just one of the two tables")
    args = options.parse_args(argv)
    for name in [args.only] if args.only else tables:
        common.save(args.output, f"speed_{name}", tables[name](args.quick))


if __name__ == "__main__":
    main()
