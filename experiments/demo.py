"""betjax on real data: the Wisconsin breast cancer table (Wolberg, Mangasarian and Street), from scikit-learn."""

from collections.abc import Sequence

import numpy as np
from sklearn.datasets import load_breast_cancer

import betjax as bj
from experiments import common


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    cancer = load_breast_cancer(as_frame=True)
    malignant, benign = (cancer.data[cancer.target == label] for label in (0, 1))
    half = benign.sample(frac=0.5, random_state=0)
    comparisons = {
        "Two random halves of the benign tumours": (half, benign.drop(half.index)),
        "Malignant against benign tumours": (malignant, benign),
    }
    results = {title: bj.two_sample_test(x, y) for title, (x, y) in comparisons.items()}

    figure = common.new_figure()
    axes = figure.axes[0]
    for title, result in results.items():
        axes.plot(np.arange(len(result.log_wealth) + 1), np.r_[0, result.log_wealth] / np.log(10), label=title)
    axes.axhline(np.log10(20), color="black", linestyle="--", linewidth=1, label="Reject here: wealth 20, alpha 0.05")
    axes.set(xlabel="pairs read", ylabel="wealth, as a power of 10", title="Betting that two samples differ")
    axes.legend(frameon=False)
    args.output.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.output / "demo.png", dpi=110)

    print(f"Both wealth paths are plotted in {args.output / 'demo.png'}")
    for title, result in results.items():
        print(f"\n== {title} ==\n{result}")


if __name__ == "__main__":
    main()
