"""Experiment 2 of Shekhar and Ramdas: does the stopping time adapt to a difference of unknown size?

A batch test must be told its sample size. The betting test, told nothing, stops near the size that is needed.
"""

from collections.abc import Sequence

import jax

import betjax as bj
from betjax import sources
from experiments import common
from experiments.batch import race

SHIFTS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.7)


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    problems = {shift: sources.GaussianShift(shift) for shift in SHIFTS}
    table, figure = race(bj.kernel_mmd(), problems, jax.random.key(2), args.quick)
    figure.suptitle("Gaussian kernel, a shift in one of 10 columns")
    common.save(args.output, "adaptivity", table, figure)


if __name__ == "__main__":
    main()
