"""`betjax compare`: whether two tables, or the groups of one, come from the same distribution."""

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from betjax.api.arms import compare
from betjax.api.two_sample import two_sample_test
from betjax.cli import table_options
from betjax.cli.file_options import add_file_options, file_settings
from betjax.cli.output import CANNOT_TELL, DIFFERENT, NO_DIFFERENCE, show, visible, with_notes
from betjax.figures import legible
from betjax.recipes.auto import auto
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov
from betjax.recipes.neural import neural
from betjax.reports.arms import ArmsResult
from betjax.reports.result import Result

if TYPE_CHECKING:
    import pandas as pd

_TESTS = {recipe.__name__: recipe for recipe in (auto, neural, kernel_mmd, kolmogorov_smirnov, bounded_mean)}

Outcome = tuple[Result | ArmsResult, tuple[str, str], list[str]]
"""A result, what to call x and y, and the notes on reading the files."""


def add_command(commands: Any) -> None:
    """Add `compare` to the subcommands."""
    parser = commands.add_parser(
        "compare",
        usage="betjax compare A B [options]\n       betjax compare TABLE --by COLUMN [options]",
        help="test whether two tables come from the same distribution",
        description="Test whether two tables come from the same distribution, and say which columns differ.",
        epilog="Exit status: 0 no difference found, 1 they differ, 2 error, 3 cannot tell.",
    )
    for add_options in (_add_sample_options, table_options.add_table_options, _add_test_options, add_file_options):
        add_options(parser)
    parser.set_defaults(run=_compare)


def _compare(arguments: argparse.Namespace) -> int:
    _check(arguments)
    result, names, notes = _two_files(arguments) if arguments.by is None else _groups(arguments)
    if arguments.json:
        report = result.to_dict()
        report |= {"samples": dict(zip("xy", names, strict=True)), "notes": [*report.get("notes", ()), *notes]}
        show(json.dumps(report, allow_nan=False), sys.stdout)
    else:
        show(with_notes("x: {}\ny: {}\n\n".format(*map(visible, names)) + str(result), notes), sys.stdout)
    if arguments.plot:
        figure = result.plot()
        [label], font = legible([visible("x: {}    y: {}".format(*names))])
        figure.supxlabel(label, fontsize="small", **font)
        figure.savefig(arguments.plot, dpi=150)
    return DIFFERENT if result.rejected else CANNOT_TELL if result.undecided else NO_DIFFERENCE


def _two_files(arguments: argparse.Namespace) -> Outcome:
    from betjax.data.files import read_pair  # It loads pandas, which --help does not need.

    samples = read_pair(arguments.first, arguments.second, file_settings(arguments))
    x, y = (own.join(aside) for own, aside in zip(samples[:2], samples.aside, strict=True))
    return two_sample_test(x, y, **_keywords(arguments, samples.x, samples.aside[0])), samples.names, samples.notes


def _groups(arguments: argparse.Namespace) -> Outcome:
    from betjax.data.files import read_groups

    path, settings = arguments.first, file_settings(arguments)
    frame, aside, by, control, notes = read_groups(path, arguments.by, arguments.groups, settings, arguments.control)
    result = compare(frame.join(aside), by, control, **_keywords(arguments, frame, aside))
    if len(result.arms) > 1:
        return result, (f"{by} = {control}", f"each other value of {by}"), notes
    [(arm, only)] = result.arms.items()
    return only, (f"{by} = {control}", f"{by} = {arm}"), notes


def _keywords(arguments: argparse.Namespace, compared: "pd.DataFrame", aside: "pd.DataFrame") -> dict[str, Any]:
    test = None if arguments.test == "auto" else _TESTS[arguments.test](*arguments.bounds or ())
    own = {
        "test": test,
        "paired": arguments.paired,
        "final": arguments.final,
        "stop_early": arguments.stop_early,
        "progress": sys.stderr.isatty(),
    }
    return table_options.keywords(arguments, compared, aside) | own


def _check(arguments: argparse.Namespace) -> None:
    table_options.check(arguments)
    if (arguments.second is None) == (arguments.by is None):
        raise ValueError("give two files, or one file and --by COLUMN")
    if (arguments.groups or arguments.control) and arguments.by is None:
        raise ValueError("--groups or --control picks values of the --by column, so it needs --by")
    if (arguments.test == "bounded_mean") != bool(arguments.bounds):
        raise ValueError("--test bounded_mean and --bounds LOW HIGH go together")
    _TESTS[arguments.test](*arguments.bounds or ())


def _add_sample_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a CSV, TSV, JSON Lines, Excel, Parquet or Arrow file")
    add("second", metavar="B", nargs="?", help="another, with the same columns in any order")
    add("--by", metavar="COLUMN", help="compare the groups of rows that this column marks")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--control", metavar="VALUE", help="the value of --by that every other is compared with")
    add("--groups", metavar="VALUE", nargs=2, help="compare just these two values of --by")


def _add_test_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the test").add_argument
    add("--test", metavar="NAME", choices=_TESTS, default="auto", help=f"{', '.join(_TESTS)} (default auto)")
    add("--bounds", metavar=("LOW", "HIGH"), nargs=2, type=float, help="for bounded_mean: the range, known in advance")
    add("--paired", action="store_true", help="keep each row of A with the same row of B")
    add("--final", action="store_true", help="the data are complete: one more powerful look, unsafe to rerun on more")
    add("--stop-early", action="store_true", help="stop on rejecting: faster, but unsafe to rerun as files grow")
