"""Deciding many hypotheses at once."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from betjax.core.protocol import checked_alpha


def e_bh(evalues: Iterable[Any] | Mapping[Any, Any], alpha: float = 0.05) -> Any:
    """Which hypotheses to reject so that, on average, at most `alpha` of those rejected are true.

    This is the e-BH procedure (Wang and Ramdas, 2022). It holds however the e-values depend on each other.

    Args:
        evalues: E-values, results or monitors; in a list, an array, a dict, or a Series such as
            `result.explain()["evalue"]`.
        alpha: The false discovery rate.

    Returns:
        Whether to reject each: a dict or a Series with the same keys, or else an array.
    """
    alpha, items = checked_alpha(alpha), evalues.values() if isinstance(evalues, Mapping) else evalues
    results = (getattr(item, "result", item) for item in items)
    values = np.array([getattr(result, "evalue", result) for result in results], float)
    if values.ndim != 1 or not (values >= 0).all():
        raise ValueError("e-values must be a flat collection of numbers, none negative or missing")
    ordered = np.sort(values)[::-1]
    passing = ordered[ordered * np.arange(1, len(values) + 1) * alpha >= len(values)]
    rejected = values >= passing[-1] if len(passing) else np.zeros(len(values), bool)
    if isinstance(evalues, Mapping):
        return dict(zip(evalues, rejected.tolist(), strict=True))
    return type(evalues)(rejected, evalues.index) if hasattr(evalues, "iloc") else rejected  # type: ignore
