"""Experiment 3 of Shekhar and Ramdas: does betting still adapt when the kernel is unbounded?

The columns have variance 5. Both tests use the kernel (1 + <a, b>)², whose gaps the game squashes with tanh.
"""

from collections.abc import Sequence

import jax

import betjax as bj
from betjax import sources
from experiments import common
from experiments.batch import race

SHIFTS = (0.55, 0.6, 0.8, 1.0, 1.2, 2.0)


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    problems = {shift: sources.GaussianShift(shift, scale=5**0.5) for shift in SHIFTS}
    table, figure = race(bj.kernel_mmd(kernel="polynomial"), problems, jax.random.key(3), args.quick, "polynomial")
    figure.suptitle("Quadratic kernel, a shift in one of 10 columns of variance 5")
    common.save(args.output, "unbounded_kernel", table, figure)


if __name__ == "__main__":
    main()
