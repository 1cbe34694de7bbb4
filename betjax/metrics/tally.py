"""How often each label or word was seen, in bounded memory."""

from collections.abc import Mapping

Tally = dict[str | None, tuple[int, int]]
"""The count in x and in y of each label, or of None for missing."""

_KEPT = 512


def tallied(tally: Tally, in_x: Mapping[str | None, int], in_y: Mapping[str | None, int] = {}) -> Tally:
    """A tally with more rows. Among very many labels the rarest are dropped, so counts are lower bounds."""
    tally = dict(tally)
    for label in {**in_x, **in_y}:
        x_count, y_count = tally.get(label, (0, 0))
        tally[label] = x_count + in_x.get(label, 0), y_count + in_y.get(label, 0)
    if len(tally) <= 2 * _KEPT:
        return tally
    kept = sorted(tally, key=lambda label: (label is not None, -sum(tally[label]), label))[:_KEPT]
    return {label: tally[label] for label in kept}
