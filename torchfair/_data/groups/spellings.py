"""Names that may be one group typed in two ways. They are pointed out and never merged: "A" may not be "Asian"."""

import re
from collections import defaultdict

from torchfair._data.values import identity
from torchfair._errors import listed

_PUNCTUATION = re.compile(r"""(?<!\d)[.,'"]|[.,'"](?!\d)|(?<=[^\W\d])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d])""")
_ROMAN_NUMERAL = re.compile(r"[ivx]+[a-c]?")
_MOST_TO_PAIR = 200


def alike_names(attribute: str, groups: list[str]) -> list[str]:
    """A sentence if some of the groups look like one."""
    by_letters = defaultdict(list)
    for group in groups:
        by_letters[_PUNCTUATION.sub("", identity(group))].append(group)
    alike = [names for letters, names in by_letters.items() if letters and len(names) > 1]
    if len(groups) <= _MOST_TO_PAIR:
        alike += [
            [short, long] for short in filter(_is_abbreviation, groups) for long in groups if _spells_out(long, short)
        ]
    if not alike:
        return []
    pairs = "; ".join(listed(names) for names in alike[:6])
    return [
        f"{attribute}: these are compared as different groups, but look like one: {pairs}. "
        "Spell each group in one way; or if they do differ, declare them with group_names."
    ]


def _is_abbreviation(name: str) -> bool:
    letters = name.removesuffix(".")
    return letters.isalpha() and letters.isascii() and (len(letters) == 1 or letters != name)


def _spells_out(long: str, short: str) -> bool:
    word, start = identity(long), identity(short).removesuffix(".")
    is_word = word.isalpha() and len(word) > max(len(start), 2) and not _ROMAN_NUMERAL.fullmatch(word)
    return is_word and word.startswith(start)
