"""Users' names in a figure: wrapped to fit, in a font that has their characters."""

import textwrap
import unicodedata
from functools import lru_cache

from matplotlib.font_manager import FontProperties, fontManager, get_font

from torchfair._report.text import printable

FONT = "DejaVu Sans"  # ships with matplotlib
_BOXES = "Last Resort"  # from matplotlib 3.11: a box for any character


@lru_cache(maxsize=4096)
def font_with(character: str) -> str | None:
    """The installed family that draws `character`. The font of boxes comes last."""
    regular = {entry.name for entry in fontManager.ttflist if (entry.style, entry.weight) == ("normal", 400)}
    for family in sorted(regular, key=lambda name: (name != FONT, name.startswith(_BOXES), name)):
        try:
            if get_font(fontManager.findfont(FontProperties(family=[family]))).get_char_index(ord(character)):
                return family
        except (OSError, RuntimeError):  # a font that is gone, or that FreeType cannot scale
            continue
    return None


def width(words: str) -> int:
    """Of the longest line, in Latin characters."""
    return max(sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in line) for line in words.split("\n"))


def fitted(words: str, columns: int = 30, lines: int = 3) -> str:
    """`words` on about `lines` lines. A character that no font has is spelt out."""

    def spelt(character: str) -> str:
        family = font_with(character)
        if family is not None and not family.startswith(_BOXES):
            return character
        return ascii(character)[1:-1]

    shown = "".join(map(spelt, printable(words)))
    if shown:
        columns = columns * len(shown) // width(shown)
    if len(shown) > (room := columns * lines):  # long names tend to differ at one end or the other
        shown = f"{shown[: room // 2 - 1]}…{shown[-room // 2 :]}"
    return textwrap.fill(shown, columns, break_on_hyphens=False)
