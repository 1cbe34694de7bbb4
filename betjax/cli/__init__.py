"""The `betjax` command. Each subcommand is a module with an `add_command`."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from betjax.cli import compare, watch
from betjax.cli.cache import compilation_cache
from betjax.cli.output import CANNOT_TELL, DIFFERENT, ERROR, NO_DIFFERENCE, show

__all__ = ["CANNOT_TELL", "DIFFERENT", "ERROR", "NO_DIFFERENCE", "main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. Its status is 0 for no difference found, 1 for one, 2 for an error, 3 if it cannot tell."""
    try:
        arguments = _parser().parse_args(argv)
        with compilation_cache():
            return arguments.run(arguments)
    except SystemExit as stop:  # after --help
        return ERROR if stop.code else NO_DIFFERENCE
    except (ValueError, TypeError, OSError) as error:
        show(f"betjax: error: {error}", sys.stderr)
    except (Exception, KeyboardInterrupt) as error:  # Left alone, a crash would exit with 1, which means "they differ".
        show(f"betjax: stopped by {type(error).__name__}: {error}".rstrip(": "), sys.stderr)
    return ERROR


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("betjax", description="Sequential two-sample testing by betting.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    compare.add_command(commands)
    watch.add_command(commands)
    return parser
