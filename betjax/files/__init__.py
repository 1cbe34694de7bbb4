"""Tables from files as people save them: the clean table, or an error that names the cause and the fix."""

from betjax.files.samples import Samples, read_groups, read_pair
from betjax.files.settings import Settings

__all__ = ["Samples", "Settings", "read_groups", "read_pair"]
