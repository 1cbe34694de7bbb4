"""What do the tests make of streams that change over time?

Shared drift: both means go round a circle of radius 3 every 1,000 pairs, and the null is true.
Moving difference: the mean of Y alone goes round a circle of radius 0.5, so it averages to 0 over a turn.
Faint moving difference: the radius is 0.3, so the difference turns away about as fast as it can be learned.
Late change: nothing differs for 1,000 pairs, and then one column moves by 0.5.
"""

from collections.abc import Sequence

import jax
import pandas as pd

import betjax as bj
from betjax import sources
from experiments import common

STREAMS = {
    "shared drift": sources.Drifting(shared=3.0, period=1000),
    "moving difference": sources.Drifting(shared=0.0, difference=0.5, period=1000),
    "faint moving difference": sources.Drifting(shared=0.0, difference=0.3, period=1000),
    "late change": sources.ChangePoint(sources.GaussianShift(0.0, 2), sources.GaussianShift(0.5, 2), at=1000),
}
TESTS = {
    "kernel_mmd()": bj.kernel_mmd(),
    "kernel, OGA": bj.kernel_mmd("oga"),
    "auto()": bj.auto(),
    "neural()": bj.neural(),
}


def main(argv: Sequence[str] | None = None) -> None:
    args, key = common.parse(__doc__, argv), jax.random.key(5)
    streams, tests = (list(STREAMS)[:2], list(TESTS)[:1]) if args.quick else (list(STREAMS), list(TESTS))
    trials, horizon = (100, 600) if args.quick else (600, 2000)
    figure, rows = common.new_figure(2, len(streams) // 2), []
    for ax, stream in zip(figure.axes, streams, strict=True):
        studies = {name: bj.simulate(TESTS[name], STREAMS[stream], key, trials, horizon) for name in tests}
        bj.plots.power_curves(studies, ax=ax).set(title=stream, ylim=(0, 1.02))
        rows += [{"stream": stream, "test": name, **study.summary()} for name, study in studies.items()]
    common.save(args.output, "drift", pd.DataFrame(rows), figure)


if __name__ == "__main__":
    main()
