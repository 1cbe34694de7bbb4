"""What the experiments share: their command line, and saving a figure and a table."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every experiment takes. Add to them before parsing."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--quick", action="store_true", help="a small run, to check that the script works")
    options.add_argument("--output", type=Path, default=Path("output"), metavar="DIR", help="default: output/")
    return options


def parse(description: str | None, argv: Sequence[str] | None) -> argparse.Namespace:
    """Read `--quick` and `--output`."""
    return parser(description).parse_args(argv)


def new_figure(columns: int = 1, rows: int = 1) -> Figure:
    """A figure with a grid of panels, which are in its `axes`. It needs no display."""
    figure = Figure(figsize=(1.5 + 5 * columns, 4.2 * rows), layout="constrained")
    figure.subplots(rows, columns)
    return figure


def save(output: Path, name: str, table: pd.DataFrame, figure: Figure | None = None) -> None:
    """Print the table, and write `name.csv` and `name.png` to `output`. The table's index is left out."""
    output.mkdir(parents=True, exist_ok=True)
    table.to_csv(output / f"{name}.csv", index=False)
    if figure is not None:
        figure.savefig(output / f"{name}.png", dpi=130)
    print(table.to_string(index=False, na_rep="-", float_format=lambda value: f"{value:.5g}"))
    print(f"Wrote {output / name}.csv" + ("" if figure is None else " and .png"))
