"""How many pairs does the deep kernel need, beside the default network and a kernel that learns nothing?"""

from collections.abc import Sequence

import jax

import betjax as bj
from experiments import common


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    deep = bj.deep_kernel()
    untrained = bj.deep_kernel(trainer=deep.witness.trainer.replace(learning_rate=0.0))
    tests = {"deep_kernel": deep, "deep_kernel, untrained": untrained}
    if not args.quick:
        tests |= {"neural": bj.neural(), "kernel_mmd": bj.kernel_mmd()}
    sources = {"blobs": bj.sources.Blobs(), "no tilt": bj.sources.Blobs(0.0)}
    table = bj.sweep(tests, sources, jax.random.key(11), trials=4 if args.quick else 100, horizon=1024, studies=True)
    figure, blobs = common.new_figure(), table[table.source == "blobs"]
    bj.plots.power_curves(dict(zip(blobs.test, blobs.study, strict=True)), ax=figure.axes[0]).set_title("Blobs")
    common.save(args.output, "deep_kernel", table.drop(columns="study"), figure)


if __name__ == "__main__":
    main()
