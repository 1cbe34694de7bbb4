"""`betjax compare`: whether two tables come from the same distribution."""

import argparse
import functools
import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from betjax.analyses.two_sample import two_sample_test
from betjax.cli.file_options import add_file_options, file_settings
from betjax.cli.output import DIFFERENT, NO_DIFFERENCE, show, visible
from betjax.core.protocol import BettingTest
from betjax.files.settings import find_name
from betjax.plots.fonts import legible
from betjax.recipes.auto import auto
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov
from betjax.recipes.neural import neural
from betjax.reports.result import Result
from betjax.tables.options import TYPES, check_options

if TYPE_CHECKING:
    from betjax.files.samples import Samples

_TESTS = {recipe.__name__: recipe for recipe in (auto, neural, kernel_mmd, kolmogorov_smirnov, bounded_mean)}
_ROW_NUMBER = "(row number)"
_PLOT_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def add_command(commands: Any) -> None:
    """Add `compare` to the subcommands."""
    parser = commands.add_parser(
        "compare",
        usage="betjax compare A B [options]\n       betjax compare TABLE --by COLUMN [options]",
        help="test whether two tables come from the same distribution",
        description="Test whether two tables come from the same distribution, and say which columns differ.",
        epilog="Exit status: 0 no difference found, 1 they differ, 2 error.",
    )
    for add_options in (_add_data_options, _add_test_options, add_file_options):
        add_options(parser)
    parser.set_defaults(run=_compare)


def _compare(arguments: argparse.Namespace) -> int:
    _check(arguments)
    test, samples = _choose_test(arguments), _read(arguments)
    x, y = (own.join(aside) for own, aside in zip(samples[:2], samples.aside, strict=True))
    if arguments.by is not None:  # The order of one table's rows is a clock that its groups share.
        x, y = (own.assign(**{_ROW_NUMBER: own.index}) for own in (x, y))
    column = functools.partial(find_name, known=list(x.columns))
    result = two_sample_test(
        x,
        y,
        arguments.alpha,
        test,
        arguments.seed,
        arguments.shuffle,
        arguments.paired,
        arguments.stop_early,
        ignore=x.columns[len(samples.x.columns) :],
        types={column(name): kind for name, kind in arguments.type},
        unit=arguments.unit and column(arguments.unit),
        time=arguments.time and column(arguments.time),
        independent=arguments.independent,
        progress=sys.stderr.isatty(),
    )
    show(_as_json(result, samples) if arguments.json else _as_text(result, samples), sys.stdout)
    if arguments.plot:
        figure = result.plot()
        [label], font = legible([visible("x: {}    y: {}".format(*samples.names))])
        figure.supxlabel(label, fontsize="small", **font)
        figure.savefig(arguments.plot, dpi=150)
    return DIFFERENT if result.rejected else NO_DIFFERENCE


def _check(arguments: argparse.Namespace) -> None:
    """Refuse bad options before any file is read."""
    check_options(arguments.alpha, arguments.seed, arguments.shuffle, arguments.paired, types=dict(arguments.type))
    if (arguments.second is None) == (arguments.by is None):
        raise ValueError("give two files, or one file and --by COLUMN")
    if arguments.groups and arguments.by is None:
        raise ValueError("--groups picks values of the --by column, so it needs --by")
    if (arguments.test == "bounded_mean") != bool(arguments.bounds):
        raise ValueError("--test bounded_mean and --bounds LOW HIGH go together")
    if arguments.plot and not (arguments.plot.suffix.lower() in _PLOT_ENDINGS and arguments.plot.parent.is_dir()):
        raise ValueError(f"--plot needs a file ending in {', '.join(_PLOT_ENDINGS)}, in a folder that exists")


def _choose_test(arguments: argparse.Namespace) -> BettingTest:
    return _TESTS[arguments.test](*arguments.bounds or ())


def _read(arguments: argparse.Namespace) -> "Samples":
    from betjax.files import samples  # It loads pandas, which --help does not need.

    settings = file_settings(arguments)
    if arguments.by is None:
        return samples.read_pair(arguments.first, arguments.second, settings)
    return samples.read_groups(arguments.first, arguments.by, arguments.groups, settings)


def _as_text(result: Result, samples: "Samples") -> str:
    sides = [f"{side}: {visible(name)}" for side, name in zip("xy", samples.names, strict=True)]
    notes = [
        textwrap.fill(f"Note: {note}", 100, break_long_words=False, break_on_hyphens=False) for note in samples.notes
    ]
    return "\n\n".join(filter(None, ("\n".join(sides), str(result), "\n".join(notes))))


def _as_json(result: Result, samples: "Samples") -> str:
    report = result.to_dict() | {"samples": dict(zip("xy", samples.names, strict=True))}
    return json.dumps(report | {"notes": [*result.notes, *samples.notes]}, allow_nan=False)


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a CSV, TSV, JSON Lines, Excel, Parquet or Arrow file")
    add("second", metavar="B", nargs="?", help="another, with the same columns in any order")
    add("--by", metavar="COLUMN", help="compare the two groups of rows that this column marks")
    add("--groups", metavar="VALUE", nargs=2, help="the two values of --by to compare, if it has more")
    add("--ignore", metavar="COLUMN", action="append", help="leave this column out (repeatable)")
    add("--only", metavar="COLUMN", action="append", dest="columns", help="compare just this column (repeatable)")
    add("--type", metavar="COLUMN=TYPE", action="append", default=[], type=_typed, help=f"one of {', '.join(TYPES)}")
    add("--unit", metavar="COLUMN", help="rows that share its value are one unit, such as a user; not compared")
    add("--time", metavar="COLUMN", help="the clock that orders the rows and matches the samples; not compared")
    add("--independent", action="store_true", help="vouch for the rows: take nothing for a copy, a key or a series")
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", type=Path, help="save a figure of the evidence (.png, .svg, .pdf, .jpg)")


def _add_test_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the test").add_argument
    add("--alpha", type=float, default=0.05, help="the largest chance of a false alarm (default 0.05)")
    add("--test", metavar="NAME", choices=_TESTS, default="auto", help=f"{', '.join(_TESTS)} (default auto)")
    add("--bounds", metavar=("LOW", "HIGH"), nargs=2, type=float, help="for bounded_mean: the range, known in advance")
    add("--seed", type=int, default=0, help="for the shuffling; choose it before seeing a result (default 0)")
    add("--paired", action="store_true", help="keep each row of A with the same row of B")
    add("--no-shuffle", dest="shuffle", action="store_false", help="bet in file order; sorted rows raise false alarms")
    add("--stop-early", action="store_true", help="stop on rejecting: faster, but unsafe to rerun as files grow")


def _typed(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write COLUMN=TYPE, such as zip=category, not {text!r}")
    return name, kind
