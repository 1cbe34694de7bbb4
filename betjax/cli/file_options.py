"""The options that say how to read a file, which every subcommand shares."""

import argparse

from betjax.data.reading import Settings


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each question that a file can leave open."""
    add = parser.add_argument_group("files that are ambiguous").add_argument
    add("--sep", type=_separator, help="the character between fields, or tab")
    add("--decimal", metavar="MARK", choices=(".", ","), help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip", metavar="N", type=int, default=0, help="skip this many lines at the top")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default the first)")
    add("--missing", metavar="TEXT", action="append", help="means no value, in place of NA, NULL, ?, ... (repeatable)")
    add("--dates", choices=("day-first", "month-first"), help="how to read 01/02/2024")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default utf-8)")


def file_settings(arguments: argparse.Namespace) -> Settings:
    """What the options say about the files."""
    if arguments.skip < 0:
        raise ValueError(f"--skip takes a number of lines, not {arguments.skip}")
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return Settings(types=dict(arguments.type), **{name: given[name] for name in Settings._fields & given.keys()})


def _separator(text: str) -> str:
    if len(text) != 1 and text not in ("tab", r"\t"):
        raise argparse.ArgumentTypeError(f"give one character, or tab, not {text!r}")
    return text if len(text) == 1 else "\t"
