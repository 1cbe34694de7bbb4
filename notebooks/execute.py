"""Run notebooks top to bottom and save their outputs in place: `python notebooks/execute.py NOTEBOOK...`."""

import sys

import nbclient
import nbformat

if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, flush=True)
        notebook = nbformat.read(path, as_version=4)
        # `jupyter execute` would stamp each cell with the time, and so change every file on every run.
        nbclient.execute(notebook, record_timing=False, coalesce_streams=True)
        nbformat.write(notebook, path)
