"""The `betjax` command: argument parsing and printing."""

import argparse
import contextlib
import json
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

import jax

from betjax.analyses.two_sample import two_sample_test
from betjax.core.protocol import BettingTest
from betjax.recipes.auto import auto
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov
from betjax.recipes.neural import neural
from betjax.reports.result import Result
from betjax.tables.options import TYPES, check_options

if TYPE_CHECKING:
    from betjax.files import Samples

NO_DIFFERENCE, DIFFERENT, ERROR = 0, 1, 2

_TESTS = {recipe.__name__: recipe for recipe in (auto, neural, kernel_mmd, kolmogorov_smirnov, bounded_mean)}
_PLOT_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. As with `diff`, the status is 0 for no difference found, 1 for a difference, 2 for an error."""
    try:
        return _compare(_parser().parse_args(argv))
    except SystemExit as stop:  # after --help
        return ERROR if stop.code else NO_DIFFERENCE
    except (ValueError, TypeError, OSError) as error:
        _print(f"betjax: error: {error}", sys.stderr)
    except (Exception, KeyboardInterrupt) as error:  # Left alone, a crash would exit with 1, which means "they differ".
        _print(f"betjax: stopped by {type(error).__name__}: {error}".rstrip(": "), sys.stderr)
    return ERROR


def _compare(arguments: argparse.Namespace) -> int:
    _check(arguments)
    _cache_compilations()
    test, samples = _choose_test(arguments), _read(arguments)
    result = two_sample_test(
        samples.x,
        samples.y,
        arguments.alpha,
        test,
        arguments.seed,
        arguments.shuffle,
        arguments.paired,
        arguments.stop_early,
        types={samples.column(name): kind for name, kind in arguments.type},
        progress=sys.stderr.isatty(),
    )
    _print(_as_json(result, samples) if arguments.json else _as_text(result, samples), sys.stdout)
    if arguments.plot:
        figure = result.plot()
        figure.supxlabel(_visible("x: {}    y: {}".format(*samples.names)), parse_math=False, fontsize="small")
        figure.savefig(arguments.plot, dpi=150)
    return DIFFERENT if result.rejected else NO_DIFFERENCE


def _check(arguments: argparse.Namespace) -> None:
    """Refuse bad options before any file is read."""
    check_options(arguments.alpha, arguments.seed, arguments.shuffle, arguments.paired, None, (), dict(arguments.type))
    if (arguments.second is None) == (arguments.by is None):
        raise ValueError("give two files, or one file and --by COLUMN")
    if arguments.groups and arguments.by is None:
        raise ValueError("--groups picks values of the --by column, so it needs --by")
    if (arguments.test == "bounded_mean") != bool(arguments.bounds):
        raise ValueError("--test bounded_mean and --bounds LOW HIGH go together")
    if arguments.skip < 0:
        raise ValueError(f"--skip takes a number of lines, not {arguments.skip}")
    if arguments.plot and not (arguments.plot.suffix.lower() in _PLOT_ENDINGS and arguments.plot.parent.is_dir()):
        raise ValueError(f"--plot needs a file ending in {', '.join(_PLOT_ENDINGS)}, in a folder that exists")


def _choose_test(arguments: argparse.Namespace) -> BettingTest:
    return _TESTS[arguments.test](*arguments.bounds or ())


def _read(arguments: argparse.Namespace) -> "Samples":
    from betjax import files  # It loads pandas, which --help does not need.

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    labels = [name for name, kind in arguments.type if kind == "category"]
    settings = files.Settings(labels=labels, **{name: given[name] for name in files.Settings._fields & given.keys()})
    if arguments.by is None:
        return files.read_pair(arguments.first, arguments.second, settings)
    return files.read_groups(arguments.first, arguments.by, arguments.groups, settings)


def _cache_compilations() -> None:
    """Keep compiled code between runs, unless JAX is already told where to, or no folder is this user's alone."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "betjax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX runs what it finds in there.
        private = os.name != "posix" or (folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022)
        if private and os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _as_text(result: Result, samples: "Samples") -> str:
    sides = [f"{side}: {_visible(name)}" for side, name in zip("xy", samples.names, strict=True)]
    notes = [
        textwrap.fill(f"Note: {note}", 100, break_long_words=False, break_on_hyphens=False) for note in samples.notes
    ]
    return "\n\n".join(filter(None, ("\n".join(sides), str(result), "\n".join(notes))))


def _as_json(result: Result, samples: "Samples") -> str:
    report = result.to_dict() | {"samples": dict(zip("xy", samples.names, strict=True))}
    return json.dumps(report | {"notes": [*result.notes, *samples.notes]}, allow_nan=False)


def _visible(text: str) -> str:
    """The text with control characters spelled out, so that a file cannot send commands to a terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        print(_visible(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # The reader has seen enough, as `head` does. The status still gives the verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("betjax", description="Sequential two-sample testing by betting.")
    compare = parser.add_subparsers(required=True).add_parser(
        "compare",
        usage="betjax compare A B [options]\n       betjax compare TABLE --by COLUMN [options]",
        help="test whether two tables come from the same distribution",
        description="Test whether two tables come from the same distribution, and say which columns differ.",
        epilog="Exit status: 0 no difference found, 1 they differ, 2 error.",
    )
    for add_options in (_add_data_options, _add_test_options, _add_file_options):
        add_options(compare)
    return parser


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a CSV or TSV file, which may be compressed, or a Parquet file")
    add("second", metavar="B", nargs="?", help="another, with the same columns in any order")
    add("--by", metavar="COLUMN", help="compare the two groups of rows that this column marks")
    add("--groups", metavar="VALUE", nargs=2, help="the two values of --by to compare, if it has more")
    add("--ignore", metavar="COLUMN", action="append", help="leave this column out (repeatable)")
    add("--only", metavar="COLUMN", action="append", dest="columns", help="compare just this column (repeatable)")
    add("--type", metavar="COLUMN=TYPE", action="append", default=[], type=_typed, help=f"one of {', '.join(TYPES)}")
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
    add("--stop-early", action="store_true", help="stop on rejecting: faster, but says less about the columns")


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files that are ambiguous").add_argument
    add("--sep", type=_separator, help="the character between fields, or tab")
    add("--decimal", metavar="MARK", choices=(".", ","), help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip", metavar="N", type=int, default=0, help="skip this many lines at the top")
    add("--missing", metavar="TEXT", action="append", help="means no value, in place of NA, NULL, ?, ... (repeatable)")
    add("--dates", choices=("day-first", "month-first"), help="how to read 01/02/2024")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default utf-8)")


def _typed(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write COLUMN=TYPE, such as zip=category, not {text!r}")
    return name, kind


def _separator(text: str) -> str:
    if len(text) != 1 and text not in ("tab", r"\t"):
        raise argparse.ArgumentTypeError(f"give one character, or tab, not {text!r}")
    return text if len(text) == 1 else "\t"
