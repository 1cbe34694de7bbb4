"""What do the tests make of streams that change over time?

Shared drift: both means go round a circle of radius 3 every 1,000 pairs, and the null is true.
Moving difference: the same, but Y's mean lies 0.6 further out, so the difference averages to 0 over a turn.
Late change: nothing differs for 1,000 pairs, and then one column moves by 0.5.
"""

from collections.abc import Sequence

import jax
import pandas as pd

import betjax as bj
from betjax.plots import power_curves
from betjax.recipes.auto import auto
from betjax.recipes.neural import neural
from betjax.studies import sources
from betjax.studies.simulate import simulate
from experiments import common

STREAMS = {
    "shared drift": sources.Drifting(shared=3.0, period=1000),
    "moving difference": sources.Drifting(shared=3.0, difference=0.6, period=1000),
    "late change": sources.ChangePoint(sources.GaussianShift(0.0, 2), sources.GaussianShift(0.5, 2), at=1000),
}
TESTS = {"kernel_mmd()": bj.kernel_mmd(), "kernel, OGA": bj.kernel_mmd("oga"), "auto()": auto(), "neural()": neural()}


def main(argv: Sequence[str] | None = None) -> None:
    args, key = common.parse(__doc__, argv), jax.random.key(5)
    streams, tests = (list(STREAMS)[:2], list(TESTS)[:1]) if args.quick else (list(STREAMS), list(TESTS))
    trials, horizon = (100, 600) if args.quick else (400, 2500)
    figure, rows = common.new_figure(len(streams)), []
    for ax, stream in zip(figure.axes, streams, strict=True):
        studies = {name: simulate(TESTS[name], STREAMS[stream], key, trials, horizon) for name in tests}
        power_curves(studies, ax=ax).set(title=stream, ylim=(0, 1.02))
        rows += [{"stream": stream, "test": name, **study.summary()} for name, study in studies.items()]
    common.save(args.output, "drift", pd.DataFrame(rows), figure)


if __name__ == "__main__":
    main()
