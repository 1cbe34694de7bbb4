"""The options that say what to compare and how the rows were sampled, which every subcommand shares."""

import argparse
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from betjax.data.file_settings import find_name
from betjax.data.options import TYPES, check_options

if TYPE_CHECKING:
    import pandas as pd

_PLOT_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add them, and those for the output."""
    add = parser.add_argument
    add("--ignore", metavar="COLUMN", action="append", help="leave this column out (repeatable)")
    add("--only", metavar="COLUMN", action="append", dest="columns", help="compare just this column (repeatable)")
    add("--type", metavar="COLUMN=TYPE", action="append", default=[], type=_typed, help=f"one of {', '.join(TYPES)}")
    add("--unit", metavar="COLUMN", help="rows that share its value are one unit, such as a user; not compared")
    add("--time", metavar="COLUMN", help="the clock that orders the rows and matches the samples; not compared")
    add("--independent", action="store_true", help="vouch for the rows: take nothing for a copy, a key or a series")
    add("--alpha", type=float, default=0.05, help="the largest chance of a false alarm (default 0.05)")
    add("--tolerance", metavar="SHARE", type=float, help="a difference counts only if more of the rows have changed")
    add("--seed", type=int, default=0, help="for the shuffling; choose it before seeing a result (default 0)")
    add("--no-shuffle", dest="shuffle", action="store_false", help="bet in file order; sorted rows raise false alarms")
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", type=Path, help="save a figure of the evidence (.png, .svg, .pdf, .jpg)")


def check(arguments: argparse.Namespace) -> None:
    """Refuse bad options before any file is read."""
    check_options(
        arguments.alpha, arguments.seed, True, False, types=dict(arguments.type), tolerance=arguments.tolerance
    )
    if arguments.plot and not (arguments.plot.suffix.lower() in _PLOT_ENDINGS and arguments.plot.parent.is_dir()):
        raise ValueError(f"--plot needs a file ending in {', '.join(_PLOT_ENDINGS)}, in a folder that exists")


def keywords(arguments: argparse.Namespace, compared: "pd.DataFrame", aside: "pd.DataFrame") -> dict[str, Any]:
    """The options as Python's keywords, for tables that have the columns of both frames."""
    column = functools.partial(find_name, known=[*compared.columns, *aside.columns])
    return {name: getattr(arguments, name) for name in ("alpha", "seed", "shuffle", "independent", "tolerance")} | {
        "ignore": list(aside.columns),
        "types": {column(name): kind for name, kind in arguments.type},
        "unit": arguments.unit and column(arguments.unit),
        "time": arguments.time and column(arguments.time),
    }


def _typed(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write COLUMN=TYPE, such as zip=category, not {text!r}")
    return name, kind
