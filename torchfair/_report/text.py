"""The numbers, names and phrases that every form of a report shares."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from torchfair._errors import listed, plural
from torchfair._report.aggregates import Aggregates
from torchfair._report.glossary import Entry
from torchfair._tasks.catalog import ALIASES, STATISTICS

if TYPE_CHECKING:
    import jinja2

_ROUNDING = 1e-12
_BREAK = "\r"  # what a line break in a template becomes
_BREAKS = re.compile(rf" *{_BREAK}[ {_BREAK}]*")
_BREAKS_WITHOUT_SPACE = re.compile(rf"(?<=\(){_BREAKS.pattern}|{_BREAKS.pattern}(?=[,.;:)])")


@cache
def environment(newline: str = "\n") -> "jinja2.Environment":
    """For the templates of plain text."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("torchfair._report"), trim_blocks=newline == "\n", lstrip_blocks=True
    )
    templates.newline_sequence = newline  # type: ignore[assignment]
    helpers = amounts, capitalised, class_noun, plural, decimals_for, figure, interval, joined, listed, number
    for helper in (*helpers, percent, percents, printable, quoted, threshold_in_words, thresholds, title_of):
        templates.filters[helper.__name__] = templates.globals[helper.__name__] = helper
    return templates


class Sentences:
    """The macros of one template, each of which gives a line of text. `helpers` are functions that they call."""

    def __init__(self, template: str, *helpers: Callable[..., Any]) -> None:
        self._template, self._helpers = template, {helper.__name__: helper for helper in helpers}

    @cached_property
    def _macros(self) -> Any:
        return environment(_BREAK).get_template(self._template, globals=self._helpers).module

    def __call__(self, macro: str, *facts: Any) -> str:
        lines = getattr(self._macros, macro)(*facts)
        return printable(_BREAKS.sub(" ", _BREAKS_WITHOUT_SPACE.sub("", lines)).strip())


def printable(text: str) -> str:
    """A user's text on one line, with nothing in it that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return repr(character)[1:-1]


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def decimals_for(values: Iterable[float | None]) -> int:
    """Three, or as many as show two digits of the largest, since an error can be in any unit."""
    largest = max((abs(value) for value in values if value is not None and math.isfinite(value)), default=0)
    if largest < _ROUNDING:
        return 3
    return max(3, 1 - math.floor(math.log10(largest)))


def decimals_of(report: Aggregates, statistic: str) -> int:
    """For a whole column of a table."""
    overall = report.data["overall"]
    values = [row[statistic] for row in (overall, *report.data["by_group"], *report.data["by_class"])]
    return decimals_for([*values, *report.limits(overall, statistic)])


def amounts(entry: Entry, *values: float) -> list[str]:
    """Values of one statistic with their unit: short, but with enough digits to tell them apart."""
    largest, decimals = max(map(abs, values)), 2
    if largest >= 10:
        decimals = int(largest < 100)
    elif largest > _ROUNDING and not (entry.is_share and largest >= 0.01):
        decimals = max(2, 1 - math.floor(math.log10(largest)))
    if entry.is_share and 0.995 <= max(values) < 1:  # it is not perfect
        decimals = 3
    decimals = _telling(values, decimals)
    return [f"{value:z,.{decimals}f} {entry.unit}".rstrip() for value in values]


def percents(*shares: float) -> list[str]:
    decimals = _telling([100 * share for share in shares], int(any(0 < share < 0.01 for share in shares)))
    return [f"{share:.{decimals}%}" for share in shares]


def _telling(values: Iterable[float], decimals: int) -> int:
    """At least `decimals`, and as many as make the values differ by two in the last place."""
    ordered = sorted(values)
    gap = ordered[-1] - ordered[0]
    if not _ROUNDING < gap < math.inf:
        return decimals
    return max(decimals, math.ceil(math.log10(1.5 / gap)))


def interval(low: float | None, high: float | None, decimals: int = 3) -> str:
    """Empty where there is none."""
    if low is None or high is None:
        return ""
    return f"{number(low, decimals)} to {number(high, decimals)}"


def number(value: Any, decimals: int = 3) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:z.{decimals}f}"
    return printable(value)


def figure(value: Any) -> str:
    """A number on its own, which is never shown as 0 just because its unit is small."""
    if isinstance(value, float) and _ROUNDING < abs(value) < 0.0005:
        return f"{value:.1e}"
    return number(value)


def p_value(value: float | None) -> str:
    if value is not None and value < 0.001:
        return "< 0.001"
    return number(value)


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def joined(words: Iterable[str], limit: int = 30, last: str = "and") -> str:
    """As in "a, b and c"."""
    words = list(words)
    if len(words) > limit:
        words[limit:] = [f"{len(words) - limit:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def quoted(names: Iterable[str | None], limit: int = 20) -> str:
    return joined((f'"{name}"' for name in names), limit)


def was(subjects: int) -> str:
    if subjects == 1:
        return "was"
    return "were"


def class_noun(options: Mapping[str, Any]) -> tuple[str, str]:
    """For one, and for several."""
    if "num_labels" in options:
        return "label", "labels"
    return "class", "classes"


def threshold_in_words(metadata: Mapping[str, Any]) -> str | None:
    """None where no threshold was used."""
    threshold = metadata.get("threshold")
    if not _numbers_in(threshold) or metadata.get("score_type") == "decision":
        return None
    if metadata.get("score_type") in ("raw", "unclear"):
        return f"a score of {thresholds(threshold, metadata)}"
    if metadata.get("score_type") == "logit" and max(_numbers_in(threshold)) > 1 - 1e-6:
        return f"a logit of {thresholds(metadata['threshold_logit'], metadata)}"
    return f"a probability of {thresholds(threshold, metadata)}"


def _numbers_in(threshold: Any) -> list[float]:
    """Of every label and group."""
    if isinstance(threshold, dict):
        threshold = list(threshold.values())
    if isinstance(threshold, list):
        return [number for each in threshold for number in _numbers_in(each)]
    return [] if threshold is None else [threshold]


def _digits(threshold: float) -> int:
    """Four that tell: beyond the nines of a probability near 1, and beyond the point of a large score."""
    if 0.9 < threshold < 1:
        return 4 + math.floor(-math.log10(1 - threshold))
    if 10 <= abs(threshold) < math.inf:
        return 4 + math.floor(math.log10(abs(threshold)))
    return 4


def thresholds(threshold: Any, metadata: Mapping[str, Any]) -> str:
    if threshold is None:
        return "none"
    if isinstance(threshold, dict):
        return ", ".join(f'{thresholds(each, metadata)} for "{group}"' for group, each in threshold.items())
    if not isinstance(threshold, list):
        return f"{threshold:.{_digits(threshold)}g}"
    if all(each == threshold[0] for each in threshold):
        return thresholds(threshold[0], metadata)
    if isinstance(threshold[0], dict):
        by_label = zip(metadata["classes"], threshold, strict=True)
        return "; ".join(f"{thresholds(each, metadata)} in {name}" for name, each in by_label)
    return ", ".join(
        f"{thresholds(each, metadata)} for {name}" for name, each in zip(metadata["classes"], threshold, strict=True)
    )


def title_of(statistic: str) -> str:
    return STATISTICS[ALIASES.get(statistic, statistic)].title


of_input = Sentences("reading.j2")
