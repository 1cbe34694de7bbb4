"""How often each label or word was seen, in bounded memory."""

from collections import Counter

Tally = dict[str | None, tuple[int, int]]
"""The count in x and in y of each label, or of None for missing."""

_KEPT = 512


def tallied(tally: Tally, in_x: Counter[str | None], in_y: Counter[str | None]) -> Tally:
    """A tally with more rows. Among very many labels the rarest are dropped, so counts are lower bounds."""
    tally = dict(tally)
    labels = dict.fromkeys([*tally, None, *dict(in_x.most_common(2 * _KEPT) + in_y.most_common(2 * _KEPT))])
    for label in (label for label in labels if label in in_x or label in in_y):
        x_count, y_count = tally.get(label, (0, 0))
        tally[label] = x_count + in_x.get(label, 0), y_count + in_y.get(label, 0)
    if len(tally) <= 2 * _KEPT:
        return tally
    kept = sorted(tally, key=lambda label: (label is not None, -sum(tally[label]), label))[:_KEPT]
    return {label: tally[label] for label in kept}
