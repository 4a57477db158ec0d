"""`compare` and `Comparison`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from torchfair._data.values import as_list
from torchfair._errors import listed, require_matplotlib, with_article
from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.analysis import Analysis
from torchfair._report.compare import tables
from torchfair._report.compare.models import Models
from torchfair._report.compare.page import page
from torchfair._report.compare.scatter import scatter
from torchfair._report.compare.side_by_side import side_by_side
from torchfair._report.compare.summary import Explanation
from torchfair._report.frames import frame
from torchfair._report.report import FairnessReport
from torchfair._report.saved import files
from torchfair._report.values import report_values
from torchfair._stats.models.shared_samples import ALL
from torchfair._stats.results import IntervalOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_OF_CONTRASTS = ("value", "baseline_value", "difference", "low", "high", "p_value", "adjusted_p", "n", "reason")
_OF_WORST_GROUPS = ("group", "value", "low", "high", "overall", "gap")
_TITLE = "Comparison of models"


def compare(reports: Mapping[Any, FairnessReport]) -> Comparison:
    """Models on the same samples, each against the first: `compare({"plain": a, "reweighted": b})`.

    Samples are paired by `sample_ids`, `volume_ids` or the names of cases, and then only those that every model has
    are used. Samples without names are paired by position. Labels and groups must agree.

    >>> import torchfair
    >>> sex, target = ["F", "M"] * 50, [1] * 100
    >>> plain = torchfair.evaluate([0, 1] * 20 + [1] * 60, target, {"sex": sex})
    >>> fixed = torchfair.evaluate([1] * 100, target, {"sex": sex})
    >>> changes = torchfair.compare({"plain": plain, "fixed": fixed}).contrasts()
    >>> changes.loc[("fixed", "sex", "F", "tpr"), ["baseline_value", "value"]].tolist()
    [0.6, 1.0]
    """
    if not isinstance(reports, Mapping):
        raise ValueError(
            "compare takes a dict from each model's name to its report, with the baseline first, such as "
            f"{{'plain': a, 'reweighted': b}}. This is a {type(reports).__name__}."
        )
    if len(reports) < 2:
        raise ValueError(f"compare needs at least two models, but it got {len(reports)}.")
    named = {str(name): _with_samples(str(name), report) for name, report in reports.items()}
    if len(named) < len(reports):
        raise ValueError(f"Two of the models {listed(reports, 20)} have the same name as text. Rename one.")
    if len(tasks := {report.data["task"]: name for name, report in named.items()}) > 1:
        kinds = (f"{name!r} is {with_article(task)} report" for task, name in tasks.items())
        raise ValueError(f"The models must be of one task, but {text.joined(kinds)}.")
    return Comparison(Models(named))


def _with_samples(name: str, report: Any) -> Aggregates:
    if not isinstance(report, FairnessReport):
        raise ValueError(
            f"{name!r} must be a report, from evaluate() or a metric's report(), but it is a {type(report).__name__}."
        )
    aggregates = report._at()
    if aggregates.analysis is None:
        raise ValueError(
            f"A paired test needs the samples, and {name!r} is a saved report, which holds only aggregates. Evaluate "
            "its predictions again, or use report.compare(other), which sets two reports side by side with no test."
        )
    if not aggregates.attributes:
        raise ValueError(f"The report of {name!r} has no samples.")
    if any(row["attribute"] == row["group"] == ALL for row in aggregates.data["by_group"]):
        raise ValueError(f"The attribute {ALL!r} has a group {ALL!r}, which here means all samples. Rename either.")
    return aggregates


@final
class Comparison:
    """What `compare` returns. It never changes. Start with `explain`; `contrasts` has the numbers."""

    def __init__(self, models: Models) -> None:
        self._models = models

    @property
    def left_out(self) -> dict[str, int]:
        """For each model, how many of its samples were left out because another model lacks them."""
        return {name: shared.left_out for name, shared in self._models.shared.items()}

    @property
    def summary(self) -> pd.DataFrame:
        """Each fairness metric's `value`, `change` and `worst_group`, indexed by (model, attribute, metric)."""
        data = {}
        for name, analysis in self._models.analyses.items():
            on_shared = Analysis(self._models.shared[name].evaluation, analysis.task)
            data[name] = report_values(on_shared)
        return side_by_side(data)

    def explain(self, confidence: float | None = None) -> str:
        """For each model: what got better or worse, which gaps moved and why, and its worst groups.

        A change is named only where a test of a primary statistic shows it, with one adjustment for all such tests.
        """
        return str(Explanation(self._models, _options(confidence)))

    def contrasts(self, confidence: float | None = None) -> pd.DataFrame:
        """Each group's own change from the baseline, indexed by (model, attribute, group, statistic).

        The attribute and group "All" are all samples. `difference` is `value` minus `baseline_value`. `low`, `high` and
        `p_value` are that row's own, and `adjusted_p` allows for the whole table. `reason` says why any is NaN.
        """
        rows = self._models.changes(list(self._models.statistics), "headline", _options(confidence))
        return frame(rows, ["model", "attribute", "group", "statistic"], _OF_CONTRASTS)

    def class_contrasts(self, confidence: float | None = None) -> pd.DataFrame:
        """`contrasts` for each label, class or organ, indexed by (model, attribute, group, class, statistic)."""
        rows = self._models.changes(list(self._models.statistics), "classes", _options(confidence))
        return frame(rows, ["model", "attribute", "group", "class", "statistic"], _OF_CONTRASTS)

    def worst_groups(self, confidence: float | None = None) -> pd.DataFrame:
        """Each model's worst `group` as observed, indexed by (model, attribute, statistic).

        `value`, `low` and `high` are that group's, `overall` is that of all samples, and `gap` is the highest group's
        minus the lowest's. Where neither direction is better, the group is the lowest.
        """
        models, options, rows = self._models, _options(confidence), []
        for model in models.reports:
            standings = {name: models.standing(model, name, options) for name in models.statistics}
            for attribute in models.attributes:
                for name, (overall, worst, gap) in standings.items():
                    place = {"model": model, "attribute": attribute, "statistic": name}
                    rows.append(place | worst[attribute]._asdict() | {"overall": overall.value, "gap": gap[attribute]})
        return frame(rows, ["model", "attribute", "statistic"], _OF_WORST_GROUPS)

    def table(self, confidence: float | None = None, *, statistics: str | Sequence[str] | None = None) -> pd.DataFrame:
        """A paper's table, as text, indexed by (model, statistic): all samples, their change, and each worst group.

        `statistics` are columns of `by_group`, or names such as "sensitivity"; by default the primary ones.
        """
        import pandas as pd

        from torchfair._report.paper.latex import TextTable

        options = _options(confidence)
        shown = tables.of_models(self._models, self._models.named(statistics), options)
        index, cells = [], []
        for position, model in enumerate(self._models.reports):
            for statistic, lines in shown.blocks:
                index.append((model, statistic))
                cells.append(
                    [f"{cell.text} ({cell.small[0]})" if cell.small else cell.text for cell in lines[position][1:]]
                )
        columns = pd.Index(
            [cell.text for cell in shown.headings[1:]], name=f"({text.percent(options.confidence)} interval)"
        )
        return TextTable(cells, pd.MultiIndex.from_tuples(index, names=["model", "statistic"]), columns, dtype=object)

    def plot(
        self,
        statistic: str | Sequence[str] | None = None,
        *,
        attribute: str | Sequence[str] | None = None,
        confidence: float | None = None,
    ) -> tuple[Figure, Any]:
        """Each model's value on all samples against that of its worst group: a figure, and one or several axes.

        Args:
            statistic: One or several; by default the first primary one.
            attribute: One or several; by default all, each in a panel.
            confidence: Of the intervals; by default 0.95.
        """
        require_matplotlib()
        from torchfair._report.compare.plot import plot

        models, options = self._models, _options(confidence)
        attributes = as_list(attribute) or models.attributes
        if unknown := [name for name in attributes if name not in models.attributes]:
            raise ValueError(f"attribute must be among {listed(models.attributes, 30)}, but it is {listed(unknown)}.")
        statistics = models.named(statistic or models.primary[0])
        scatters = [scatter(models, each, name, options) for name in statistics for each in attributes]
        return plot(scatters, list(models.reports), text.percent(options.confidence))

    def to_html(
        self, path: files.Location | None = None, *, title: str = _TITLE, confidence: float | None = None
    ) -> str:
        """One self-contained page, also written to `path` if one is given."""
        document = page(self._models, _options(confidence), title)
        if path is not None:
            files.write_atomically(path, document)
        return document

    def _repr_html_(self) -> str:
        return page(self._models, _options(None), _TITLE, whole_page=False)

    def __repr__(self) -> str:
        return self.explain()

    def __deepcopy__(self, memo: dict[int, Any]) -> Comparison:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("A comparison holds its samples, so it is never pickled. Save its tables, or its page.")


def _options(confidence: float | None) -> IntervalOptions:
    if confidence is None:
        return IntervalOptions()
    return IntervalOptions(confidence)
