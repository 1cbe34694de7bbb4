"""Tables from files as people save them: the clean table, or an error that names the cause and the fix."""

import os
from typing import TYPE_CHECKING, Any

from betjax.data.file_settings import Settings

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: str | os.PathLike[str], **options: Any) -> "pd.DataFrame":
    """Read a file as `betjax compare` does. The frame's `attrs["notes"]` lists what was assumed or left out.

    Args:
        path: Delimited text or JSON Lines, which may be compressed; a spreadsheet; Parquet, Arrow or Feather.
        **options: `sep`, `decimal`, `header`, `skip`, `sheet`, `encoding`, `missing` and `dates`, which answer the
            command's options of those names; and `columns`, `ignore` and `types`, as for `two_sample_test`.

    Raises:
        ValueError: If the file cannot be read, or could mean two things. The message names the cause and the fix.
    """
    from betjax.data.files import read_frames  # It loads pandas and Arrow.

    options |= {
        name: [options[name]] for name in ("missing", "columns", "ignore") if isinstance(options.get(name), str)
    }
    [frame], _, notes = read_frames([os.fspath(path)], Settings(**options))
    frame.attrs["notes"] = notes
    return frame
