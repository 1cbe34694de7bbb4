"""`betjax watch`: a change detector that keeps its state in one file, to be run from cron."""

import argparse
import hashlib
import itertools
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from betjax.api.detector import Detector
from betjax.cli import table_options
from betjax.cli.file_options import add_file_options, file_settings
from betjax.cli.output import DIFFERENT, NO_DIFFERENCE, show, with_notes
from betjax.data.file_settings import EmptyError
from betjax.data.tables import as_table
from betjax.monitoring.clocks import unclocked
from betjax.monitoring.watch import Watch
from betjax.reports.status import Status

if TYPE_CHECKING:
    import pandas as pd


def add_command(commands: Any) -> None:
    """Add `watch` to the subcommands."""
    parser = commands.add_parser(
        "watch",
        usage="betjax watch REFERENCE BATCH... --state FILE [options]",
        help="watch batches for a change from a reference",
        description="Read the batches that are new, in the order given, and say whether the data have changed.",
        epilog="Exit status: 0 no new alarm, 1 a new alarm, 2 error. After an error the state is as it was.",
    )
    add = parser.add_argument
    add("reference", metavar="REFERENCE", help="a table from before any change")
    add("batches", metavar="BATCH", nargs="*", help="tables with the same columns; any read before are skipped")
    add("--state", metavar="FILE", type=Path, required=True, help="where the detector is kept between runs")
    add("--false-alarm-every", metavar="ROWS", type=float, help="in place of --alpha: at most one in so many rows")
    add("--accept", action="store_true", help="first take the present state, or a new REFERENCE, for the normal one")
    table_options.add_table_options(parser)
    add_file_options(parser)
    parser.set_defaults(run=_watch)


def _watch(arguments: argparse.Namespace) -> int:
    from filelock import FileLock

    table_options.check(arguments)
    if not (state := arguments.state.resolve()).parent.is_dir():
        raise ValueError(f"--state needs a folder that exists, not {state.parent}")
    with FileLock(state.with_name(f"{state.name}.lock")):  # A second run waits, and then finds this one's state.
        detector, notes = _opened(arguments, state), []
        earlier = len(detector.watch.alarms)
        for path in arguments.batches:
            notes += _feed(detector, path, arguments)
        status, notes = Status(detector.watch, earlier), list(dict.fromkeys(notes))
        report = json.dumps(status.to_dict() | {"notes": [*status.notes, *notes]}, allow_nan=False)
        if arguments.plot:
            status.plot().savefig(arguments.plot, dpi=150)
        # Last, so that an alarm is never saved as known by a run that fails to report it.
        show(report if arguments.json else with_notes(str(status), notes), sys.stdout)
        detector.save(state)
    return DIFFERENT if status.new_alarms else NO_DIFFERENCE


def _feed(detector: Detector, path: str, arguments: argparse.Namespace) -> list[str]:
    """Read one batch, unless it has been read. Gives the notes."""
    if (digest := _digest(path)) in detector.watch.sources:
        return ["files that had been read before were skipped"]
    try:
        (_, batch), _, notes = _read([arguments.reference, path], arguments)
    except ValueError as error:
        if not isinstance(error.__cause__, EmptyError):
            raise
        return [str(error)]
    detector.update(batch)
    detector.watch = detector.watch._replace(sources=(*detector.watch.sources, digest))
    return notes


def _opened(arguments: argparse.Namespace, state: Path) -> Detector:
    """The saved detector, if it is the one that the arguments describe, or else a new one."""
    [reference], keywords, _ = _read([arguments.reference], arguments)
    fresh, digest = Detector(false_alarm_every=arguments.false_alarm_every, **keywords), _digest(arguments.reference)
    detector = Detector.load(state) if state.exists() else fresh
    if not _same_options(detector.watch, fresh.watch, reference):
        raise ValueError(f"{arguments.state} was started with other options: repeat those, or name a new --state")
    known, *batches = detector.watch.sources or [""]
    if digest != known and detector is not fresh and not arguments.accept:
        raise ValueError(f"{arguments.state} was started with another reference: pass --accept to go on with this one")
    if digest != known or arguments.accept:
        detector.accept(reference if digest != known else None)
    detector.watch = detector.watch._replace(sources=(digest, *batches))
    return detector


def _same_options(saved: Watch, asked: Watch, reference: "pd.DataFrame") -> bool:
    """But for the clocks that the saved one found in its reference."""
    tables = [as_table(reference, "the reference"), saved.baseline or saved.reference]
    gates = itertools.chain([asked.gate], (unclocked(asked.gate, table) for table in tables if table))
    return saved.budget == asked.budget and any(gate.options == saved.gate.options for gate in gates)


def _read(paths: list[str], arguments: argparse.Namespace) -> tuple[list["pd.DataFrame"], dict[str, Any], list[str]]:
    from betjax.data.files import read_frames  # It loads pandas, which --help does not need.

    frames, asides, notes = read_frames(paths, file_settings(arguments))
    tables = [frame.join(aside) for frame, aside in zip(frames, asides, strict=True)]
    return tables, table_options.keywords(arguments, frames[0], asides[0]), notes


def _digest(path: str) -> str:
    if not Path(path).is_file():
        raise ValueError(f"{path}: there is no such file")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
