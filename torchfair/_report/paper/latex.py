"""A DataFrame of text whose `to_latex` compiles."""

from typing import Any, final

import pandas as pd

# At the start of a row, LaTeX would take [ and * for arguments of the line break before it.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≤": r"\ensuremath{\leq}",
        "≥": r"\ensuremath{\geq}",
        "\n": " ",
    }
)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return value.translate(_ESCAPES)
    return value


def _escaped_index(index: pd.Index) -> pd.Index:
    levels = [index.get_level_values(level).map(_escaped) for level in range(index.nlevels)]
    if len(levels) == 1:
        return levels[0].rename(_escaped(index.name))
    return pd.MultiIndex.from_arrays(levels, names=list(map(_escaped, index.names)))


@final
class TextTable(pd.DataFrame):
    @property
    def _constructor(self) -> type["TextTable"]:
        return TextTable

    def to_latex(self, buf: Any = None, *, escape: bool | None = True, **options: Any) -> Any:
        """As in pandas, but all text is escaped unless `escape` is False, and only booktabs is needed."""
        table = pd.DataFrame(self)
        if (columns := options.pop("columns", None)) is not None:
            table = table[list(columns)]
        if escape is not False:
            table = table.map(_escaped)
            table.index, table.columns = _escaped_index(table.index), _escaped_index(table.columns)
        options.setdefault("multirow", False)
        return table.to_latex(buf, escape=False, **options)
