"""What the command prints, and the status that it exits with."""

import os
import re
import textwrap
from typing import TextIO

NO_DIFFERENCE, DIFFERENT, ERROR, CANNOT_TELL = 0, 1, 2, 3

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """The text with control characters spelled out, so that a file cannot send commands to a terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def with_notes(text: str, notes: list[str]) -> str:
    """A report, followed by the notes on reading its files."""
    lines = [textwrap.fill(f"Note: {note}", 100, break_long_words=False, break_on_hyphens=False) for note in notes]
    return "\n\n".join(filter(None, (text, "\n".join(lines))))


def show(text: str, stream: TextIO) -> None:
    """Print text in whatever encoding the stream has."""
    encoding = stream.encoding or "utf-8"
    try:
        print(visible(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # The reader has seen enough, as `head` does. The status still gives the verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
