"""What a page shows of a report, which may have hundreds of groups and classes."""

from typing import final

from torchfair._report.aggregates import Aggregates
from torchfair._report.plots.panels import values, widest_first
from torchfair._report.summary.findings import findings


@final
class Selection:
    """Those that a finding names come first, and then those at the ends of the widest gaps."""

    def __init__(self, report: Aggregates, attributes: list[str], most_groups: int, most_classes: int) -> None:
        self._report = report
        self._findings = [finding for finding in findings(report) if finding.is_worse]
        self.worse = {(each.attribute, each.group, each.class_name, each.statistic) for each in self._findings}
        self.statistics = report.primary or report.main
        self.groups = {attribute: self._groups(attribute, most_groups) for attribute in attributes}
        """Their positions, by attribute."""
        self.ranked_classes = self._ranked_classes()[:most_classes]
        self.classes = [name for name in report.classes if name in self.ranked_classes]

    def heading(self, attribute: str) -> str:
        shown, groups = len(self.groups[attribute]), len(self._report.rows(attribute))
        return attribute if shown == groups else f"{attribute} ({shown} of {groups:,} groups, the lowest and highest)"

    def names(self, attribute: str) -> list[str]:
        return [self._report.rows(attribute)[position]["group"] for position in self.groups[attribute]]

    def _groups(self, attribute: str, limit: int) -> list[int]:
        panel = values(self._report, attribute, None, self.statistics[0])
        if len(panel.points) <= limit:
            return list(range(len(panel.points)))
        positions = {point.group: point.position for point in panel.points}
        found = [
            positions[each.group] for each in self._findings if each.attribute == attribute and each.group in positions
        ]
        found = list(dict.fromkeys(found))[: limit // 2]
        others = panel.only([group for group, position in positions.items() if position not in found])
        kept = [*found, *(point.position for point in others.at_most(limit - len(found)).points)]
        return sorted(kept, key=lambda position: panel.points[position].value or 0)

    def _ranked_classes(self) -> list[str]:
        report = self._report
        if len(report.classes) < 2 or not report.attributes:
            return []
        found = [each.class_name for each in self._findings if each.class_name is not None]
        return list(dict.fromkeys([*found, *widest_first(report, report.attributes, self.statistics[0])]))
