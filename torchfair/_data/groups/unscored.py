"""Samples that have no score, counted by group."""

from dataclasses import dataclass

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import plural

_MOST_GROUPS = 20


@dataclass(frozen=True)
class Unscored:
    """Rows that were left out for want of a score. If one group has more of them, its mean is not comparable."""

    marked: np.ndarray  # over the batch's rows
    whose: str  # such as "whose score is NaN"

    def sentence(self, attributes: list[Attribute]) -> str:
        counts = "; ".join(filter(None, map(self._by_group, attributes)))
        sentence = f"Left out {plural(int(self.marked.sum()), 'sample')} {self.whose}"
        if counts:
            sentence += f" ({counts})"
        return (
            f"{sentence}. If the model failed on these, as when it misses a structure, leaving them out flatters "
            "their group: give them the worst possible score."
        )

    def _by_group(self, attribute: Attribute) -> str:
        size = len(attribute.groups)
        lacking = np.bincount(attribute.codes[self.marked], minlength=size)[:size]
        total = np.bincount(attribute.codes, minlength=size)[:size]
        shown = ((lacking > 0) & (total >= attribute.min_size)).nonzero()[0]
        if not len(shown):
            return ""
        shown = shown[np.argsort(-lacking[shown] / total[shown], kind="stable")][:_MOST_GROUPS]
        return f"{attribute.name}: " + ", ".join(
            f"{lacking[k]} of {total[k]} in {attribute.groups[k]!r}" for k in shown
        )
