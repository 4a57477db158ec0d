"""What the tests of the primary statistics show of each model, in words. They share one adjustment."""

import math
from typing import NamedTuple, final

from torchfair._report import text
from torchfair._report.compare.models import Models, is_everyone
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.statistic import SELECTION

_MOST_GAPS, _MOST_PLACES = 3, 3
_OF_A_MODEL = frozenset(["threshold", "threshold_logit", "threshold_by", "score_type", "score_column", "undefined"])
"""The options in which models differ by nature."""

_says = text.Sentences("compare.j2")


class Paragraph(NamedTuple):
    model: str
    headline: str
    lines: list[str]


class Gap(NamedTuple):
    """A gap whose change is more than chance, and the rows of its two groups."""

    row: Row
    moved: str  # "narrowed", "widened", or "moved" where it may only have changed sign
    ahead: Row  # the better group where the gap is widest; the higher one, if neither is better
    behind: Row

    @property
    def levels_down(self) -> bool:
        return self.moved == "narrowed" and self.ahead["direction"] == "worse"

    @property
    def only_levels_down(self) -> bool:
        """Whether the other group has no gain that is more than chance, and could not have gained as much."""
        gain = self.behind["high"] if self.ahead["difference"] < 0 else -self.behind["low"]
        return self.levels_down and self.behind["direction"] != "better" and gain < abs(self.ahead["difference"])


@final
class Explanation:
    def __init__(self, models: Models, options: IntervalOptions) -> None:
        self._models, self._options, self._glossary = models, options, models.glossary
        self._error = 1 - options.confidence
        self.rows: dict[str, list[Row]] = {model: [] for model in models.others}
        """Of all samples and each group, with a `verdict`: "better", "worse", "changed" or None."""
        self._gaps: dict[str, list[Row]] = {model: [] for model in models.others}
        rows = models.changes(models.primary, "all", options)
        self._tests = len({row["test"] for row in rows} - {None})
        for row in rows:
            if row["reference"] is None:
                self.rows[row["model"]].append(row | self._judged(row))
            elif row["adjusted_p"] < self._error:
                self._gaps[row["model"]].append(row)
        self.opening = _says("opening", models.size, len(models.reports), models.baseline)
        self.paragraphs = [Paragraph(models.baseline, _says("baseline"), self._standing(models.baseline))]
        self.paragraphs += map(self._paragraph, models.others)
        self.notes = self._notes()

    def __str__(self) -> str:
        blocks = [self.opening]
        for model, headline, lines in self.paragraphs:
            blocks.append("\n- ".join([f'"{text.printable(model)}" {headline}', *lines]))
        return "\n\n".join([*blocks, "\n- ".join(["Keep in mind:", *self.notes])])

    def _judged(self, row: Row) -> Row:
        """Selecting fewer of the favoured group levels down. But selecting more of everyone makes no model better."""
        direction = self._direction(row)
        if direction and self._glossary[row["statistic"]].rate_of == SELECTION:
            return {"direction": direction, "verdict": "changed"}
        return {"direction": direction, "verdict": direction}

    def _direction(self, row: Row) -> str | None:
        entry = self._glossary[row["statistic"]]
        if not row["adjusted_p"] < self._error:
            return None
        if not entry.direction or (entry.ideal is not None and not row["midpoint_p"] < self._error):
            return "changed"
        if entry.lead(row["value"], row["baseline_value"]) > 0:
            return "better"
        return "worse"

    def _paragraph(self, model: str) -> Paragraph:
        rows, gaps = self.rows[model], self._gaps_of(model)
        # The largest come first, by the limit that is nearest to no change.
        ranked = sorted((row for row in rows if row["verdict"]), key=self._size, reverse=True)
        found = {kind: [row for row in ranked if row["verdict"] == kind] for kind in ("worse", "better", "changed")}
        tested = [row for row in rows if not math.isnan(row["p_value"])]
        lines = [self._gap_sentence(gap) for gap in gaps[:_MOST_GAPS]]
        if gaps[_MOST_GAPS:]:
            lines.append(_says("more_gaps", len(gaps) - _MOST_GAPS))
        lines += [_says("findings", kind, self._by_statistic(each)) for kind, each in found.items() if each]
        if tested and not lines:
            widest = max(tested, key=lambda row: self._relative(row, row["high"] - row["low"]))
            lines.append(
                _says("unsettled", widest, self._title(widest["statistic"]), self._amounts(widest, "low", "high"))
            )
        headline = _says("headline", self._titles(found, gaps), len(tested), len(rows) - len(tested))
        return Paragraph(model, headline, [*lines, *self._standing(model)])

    def _titles(self, found: dict[str, list[Row]], gaps: list[Gap]) -> dict[str, list[str]]:
        """The statistics that have each kind of finding."""
        narrowed = [gap for gap in gaps if gap.moved == "narrowed"]
        kinds = found | {
            kind: [gap.row for gap in gaps if gap.moved == kind] for kind in ("narrowed", "widened", "moved")
        }
        kinds["levelled"] = [gap.row for gap in narrowed if gap.only_levels_down]
        kinds["raised"] = [gap.row for gap in narrowed if not gap.only_levels_down]
        kinds["costs"] = [row for row in found["worse"] if row["statistic"] not in _statistics(kinds["narrowed"])]
        return {kind: list(map(self._title, _statistics(rows))) for kind, rows in kinds.items()}

    def _gaps_of(self, model: str) -> list[Gap]:
        """Those that closed at the better group's cost come first, and then the largest changes."""
        rows = {_key(row, "group"): row for row in self.rows[model]}
        gaps = []
        for row in self._gaps[model]:
            ahead, behind = rows[_key(row, "group")], rows[_key(row, "reference")]
            if self._glossary[row["statistic"]].higher_is_better is False:
                ahead, behind = behind, ahead
            moved = "narrowed" if row["difference"] < 0 else "widened"
            gaps.append(Gap(row, moved if row["midpoint_p"] < self._error else "moved", ahead, behind))
        return sorted(gaps, key=lambda gap: (not gap.levels_down, -self._relative(gap.ahead, gap.row["difference"])))

    def _gap_sentence(self, gap: Gap) -> str:
        values = [self._amounts(row, "baseline_value", "value") for row in (gap.row, gap.ahead, gap.behind)]
        return _says("gap", gap, self._title(gap.row["statistic"]), *values)

    def _by_statistic(self, rows: list[Row]) -> list[str]:
        """A phrase for each. All samples are named first."""
        by_statistic: dict[str, list[Row]] = {}
        for row in rows:
            by_statistic.setdefault(row["statistic"], []).append(row)
        phrases = []
        for name, found in by_statistic.items():
            found.sort(key=lambda row: not (is_everyone(row) and row["class"] is None))
            places = [_says("change", row, self._amounts(row, "baseline_value", "value")) for row in found]
            phrases.append(f"{self._title(name)} in {text.joined(places, _MOST_PLACES)}")
        return phrases

    def _standing(self, model: str) -> list[str]:
        overall, worst = [], []
        for name in self._models.primary:
            entry, standing = self._glossary[name], self._models.standing(model, name, self._options)
            title = self._title(name)
            if not math.isnan(standing.overall.value):
                overall.append(f"{title} {text.amounts(entry, standing.overall.value)[0]}")
            known = {attribute: point for attribute, point in standing.worst.items() if point.group is not None}
            if known and entry.direction:
                attribute = min(known, key=lambda each: entry.merit(known[each].value))
                value = text.amounts(entry, known[attribute].value)[0]
                worst.append(_says("worst", title, value, attribute, known[attribute].group))
        return [_says(macro, each) for macro, each in (("overall", overall), ("worst_groups", worst)) if each]

    def _notes(self) -> list[str]:
        models, notes = self._models, []
        if left_out := {name: each.left_out for name, each in models.shared.items() if each.left_out}:
            notes.append(_says("left_out", models.size, left_out))
        if models.scores_left_out:
            notes.append(_says("scores_left_out", models.scores_left_out))
        first, *others = (report.options for report in models.reports.values())
        differing = {name for each in others for name in first | each if first.get(name) != each.get(name)}
        if differing := differing - _OF_A_MODEL:
            notes.append(_says("options", sorted(differing)))
        untested = [row for rows in self.rows.values() for row in rows if math.isnan(row["p_value"])]
        if untested:
            notes.append(_says("untested", untested, self._title(untested[0]["statistic"])))
        if chosen := [name for name, each in models.reports.items() if each.data["metadata"].get("threshold_rule")]:
            notes.append(_says("chosen_thresholds", chosen))
        if warned := [name for name, each in models.reports.items() if each.data["caveats"]]:
            notes.append(_says("warned", warned, models.reports[warned[0]].data["caveats"][0]))
        if self._tests:
            notes.append(_says("method", self._tests))
        return notes

    def _title(self, statistic: str) -> str:
        return self._glossary[statistic].label

    def _amounts(self, row: Row, *columns: str) -> list[str]:
        return text.amounts(self._glossary[row["statistic"]], *(row[column] for column in columns))

    def _size(self, row: Row) -> float:
        return self._relative(row, max(row["low"], -row["high"]))

    def _relative(self, row: Row, change: float) -> float:
        return self._glossary[row["statistic"]].size_of(change, row["value"], row["baseline_value"])


def _key(row: Row, side: str) -> tuple[str | None, ...]:
    return row["attribute"], row[side], row["class"], row["statistic"]


def _statistics(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row["statistic"] for row in rows))
