"""Columns of free text, as hashed counts of their words (Weinberger et al., 2009)."""

import heapq
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np

from betjax.data.categories import MISSING, Labels, fingerprint
from betjax.design.rounds import Deal

LENGTH, FIRST_BUCKET = 1, 2

# Chinese and Japanese have no spaces, so each character is a word. `\w` lacks the vowel signs of Indian scripts.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0e7f]|(?<=\w)'(?=\w))+")
_GAP = re.compile(rf"\s+|[{_UNSPACED}]{{2}}")
_FEWEST_GAPS, _MANY_TEXTS = 2, 60


class Words(NamedTuple):
    """Channels for whether a text is missing, how many different words it has, and how many fall in each bucket."""

    width: int = 56

    @staticmethod
    def suit(counts: Counter[str | None]) -> bool:
        """Whether labels with these pooled counts are free text: several words long, and seldom the same."""
        texts = [text for text in counts if text]
        if len(texts) <= min(_MANY_TEXTS, (counts.total() - counts[None]) / 2):
            return False
        probe = heapq.nsmallest(1000, texts)  # whichever sample they are from
        return sum(len(list(islice(_GAP.finditer(text), 10))) for text in probe) >= _FEWEST_GAPS * len(probe)

    @property
    def weights(self) -> np.ndarray:
        """Each channel's part in the column's evidence."""
        return np.ones(self.width)

    def kind_of(self, channel: int, bet: str) -> str:
        """The kind of difference that a winning `bet` on a channel shows."""
        return {MISSING: "missingness", LENGTH: "length"}.get(channel, "words")

    @staticmethod
    def counts(texts: Counter[str | None]) -> Counter[str | None]:
        """How many of the texts have each word, for the report."""
        words: Counter[str | None] = Counter()
        for text, count in texts.items():
            words.update(_words(text) * count if text else {None: count})
        return words

    def encode(self, labels: Labels, deal: Deal, out: np.ndarray) -> "Words":
        """Write the channels of a deal's units to `out`, of shape `(size, n, width)`."""
        texts = [_words(text or "") for text in labels.distinct]
        buckets = {word: FIRST_BUCKET + fingerprint(word) % (self.width - FIRST_BUCKET) for word in set().union(*texts)}
        cells = [row * self.width + buckets[word] for row, words in enumerate(texts) for word in words]
        channels = np.bincount(np.array(cells, int), minlength=len(texts) * self.width).reshape(len(texts), -1)
        channels[0, MISSING], channels[:, LENGTH] = 1, list(map(len, texts))
        out[:] = channels[labels.dealt(deal)]
        return self


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))
