"""Whether -1 is a value of an attribute or marks a missing one. Metrics and `find_proxies` share this rule."""

import numpy as np

from torchfair._errors import BadValuesError, UnsettledError

MAX_UNDECLARED_NUMBERS = 20
"""More different numbers than this are a measure, and no codes of groups."""
_MOST_MARKERS = 4  # negative codes beside -1, as a survey has for "refused" and the like


def minus_one_is_missing(name: str, others: np.ndarray, cut_points: list[float] | None = None) -> bool:
    """For an attribute that holds -1. `others` are its other numbers, and `cut_points` the cut points of its bins."""
    if cut_points is not None and cut_points[0] < 0:
        return False
    if not len(others):  # only names, or nothing else at all
        return True
    numbers = np.unique(others)
    negatives = numbers[numbers < 0]
    if cut_points is None:
        is_measure = len(numbers) > MAX_UNDECLARED_NUMBERS
        is_signed = len(negatives) > _MOST_MARKERS
    else:  # counts do not keep how many numbers there were, but cut points tell a measure too
        is_measure = cut_points[0] > 1 or cut_points[-1] > MAX_UNDECLARED_NUMBERS
        is_signed = False
    if is_measure and not len(negatives):
        return True
    if is_signed or (not is_measure and ((negatives >= -2).any() or numbers.tolist() == [1])):
        return False
    error = BadValuesError
    if cut_points is None and numbers[-1] > MAX_UNDECLARED_NUMBERS:  # perhaps the first few values of a measure
        error = UnsettledError
    raise error(
        f"The attribute {name!r} holds -1, which could be a group or could mark a missing value. Pass missing=[-1] "
        "to leave those samples out. To keep them, pass missing=[], or name the code: group_names={-1: ..., 0: ...}."
    )
