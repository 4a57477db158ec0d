"""`FairnessReport`."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, final

from torchfair._errors import require_matplotlib
from torchfair._report import contrasts, explanation, files, intervals, markdown, printed, text
from torchfair._report.aggregates import Aggregates
from torchfair._report.bands import Bands
from torchfair._report.build import ByMetric, ReportBuilder
from torchfair._report.calibration import calibration_rows
from torchfair._report.cases import case_table
from torchfair._report.class_checks import class_check_rows
from torchfair._report.compare import side_by_side
from torchfair._report.contrasts import Question, Standardised
from torchfair._report.evidence import Evidence, saved_family
from torchfair._report.frames import frame, nan_for_none
from torchfair._report.further_intervals import further_rows
from torchfair._report.methods import Methods
from torchfair._report.paper_table import paper_table
from torchfair._report.plots.panels import Panels
from torchfair._report.study import as_names, covariates
from torchfair._report.verdicts import Checks, checks
from torchfair._stats.results import IntervalOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_INTERVAL_ROWS: dict[str, Callable[..., list[dict[str, Any]]]] = {
    "metrics": intervals.metric_rows,
    "classes": intervals.class_rows,
    "groups": intervals.group_rows,
    "class_checks": class_check_rows,
    "contrasts": contrasts.headline_rows,
    "class_contrasts": contrasts.class_rows,
    "family": saved_family,
    "further": further_rows,
    "calibration": calibration_rows,
}
_VERDICT_COLUMNS = ("value", "verdict", "low", "high", "band_low", "band_high", "class", "note")


def _given(confidence: float | None, resamples: int | None, seed: int | None) -> dict[str, Any]:
    options = {"confidence": confidence, "resamples": resamples, "seed": seed}
    return {name: value for name, value in options.items() if value is not None}


def _of_same_groups(rows: list[dict[str, Any]], like: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of the groups that `like` has, in its order."""
    by_group: dict[tuple[str, str], list[dict[str, Any]]] = {(row["attribute"], row["group"]): [] for row in like}
    for row in rows:
        if (place := (row["attribute"], row["group"])) in by_group:
            by_group[place].append(row)
    return [row for of_group in by_group.values() for row in of_group]


def _by_group_and_statistic(rows: list[dict[str, Any]]) -> pd.DataFrame:
    if rows and "class" in rows[0]:
        return frame(rows, ["attribute", "group", "class", "statistic"])
    return frame(rows, ["attribute", "group", "statistic"])


@final
class FairnessReport:
    """Every metric for every attribute, each group's statistics, and what was left out.

    Made by `evaluate` and its siblings, a report metric's `report()`, or `from_json`.
    """

    def __init__(self, data: dict[str, Any], source: ReportBuilder | None = None) -> None:
        self._data = files.normalised(data)
        self._source = source
        self._prepared: dict[str, Any] = {}  # interval tables that nobody has asked for yet

    @property
    def task(self) -> str:
        """One of "classification", "segmentation", "regression" and "scores"."""
        return self._data["task"]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each attribute and a column for each metric. With `average=None`, `class_summary`."""
        if self._data["metadata"]["options"].get("average", "macro") is None and self._data["class_summary"]:
            return self.class_summary
        return frame(self._data["summary"], ["attribute"], ["n", "n_groups", *self._data["metrics"]])

    @property
    def by_group(self) -> pd.DataFrame:
        """Each group's statistics, indexed by (attribute, group). `skipped` says what a group was left out of."""
        return frame(self._data["by_group"], ["attribute", "group"], [*self._data["statistics"], "skipped"])

    @property
    def class_summary(self) -> pd.DataFrame:
        """The summary for each label, class or organ, indexed by (attribute, class)."""
        return frame(self._data["class_summary"], ["attribute", "class"], ["n", "n_groups", *self._data["metrics"]])

    @property
    def by_class(self) -> pd.DataFrame:
        """`by_group` for each label, class or organ, indexed by (attribute, group, class)."""
        return frame(self._data["by_class"], ["attribute", "group", "class"], [*self._data["statistics"], "skipped"])

    @property
    def cases(self) -> pd.DataFrame:
        """For masks, a row for each case and class: its name, ids, groups, measures and `true_volume`.

        Like the samples it is never saved, so a reloaded report has none.
        """
        if self.task != "segmentation":
            raise ValueError(f"Only a segmentation report lists its cases, and this is a {self.task} report.")
        if self._source is None:
            raise ValueError("cases needs the samples, and a saved report holds only aggregates.")
        return case_table(self._source.cohort)

    @property
    def overall(self) -> dict[str, float]:
        """The statistics of `by_group`, on all samples."""
        return {name: nan_for_none(value) for name, value in self._data["overall"].items()}

    @property
    def warnings(self) -> list[str]:
        """What is undefined, what was left out, and what could mislead."""
        return list(self._data["warnings"])

    @property
    def repeats(self) -> int | None:
        """How many rows were left out because a sampler, another rank or `sample_ids` held their sample twice.

        It is not saved, so that any number of ranks writes the same JSON. A reloaded report gives None.
        """
        if self._source is None:
            return None
        return self._source.cohort.repeats

    @property
    def metadata(self) -> dict[str, Any]:
        """How the input was read: the options, the kind of scores, the thresholds, the missing values."""
        return files.normalised(self._data["metadata"])

    def intervals(
        self, confidence: float | None = None, resamples: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Each metric's `value`, `low`, `high`, `p_value` and `chance`, indexed by (attribute, metric).

        `reason` says why any of them is NaN. The defaults are 0.95, 1000 and 0. The latest table is saved with the
        report, and is what a reloaded report gives. It needs no other rank.
        """
        rows = self._uncertainty("metrics", confidence, resamples, seed)["rows"]
        return frame(rows, ["attribute", "metric"]).drop(columns=["size_low", "size_high"], errors="ignore")

    def class_intervals(
        self, confidence: float | None = None, resamples: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """`intervals` for each label, class or organ, indexed by (attribute, class, metric)."""
        rows = self._uncertainty("classes", confidence, resamples, seed)["rows"]
        return frame(rows, ["attribute", "class", "metric"]).drop(columns=["size_low", "size_high"], errors="ignore")

    def group_intervals(
        self,
        confidence: float | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        *,
        by_class: bool = False,
    ) -> pd.DataFrame:
        """Each group's `value`, `low` and `high`, indexed by (attribute, group, statistic).

        With `num_labels` or `num_classes` on a classifier, the class comes before the statistic. So does each organ,
        with `by_class=True` or any `average` but "samples".
        """
        rows = self._uncertainty("groups", confidence, resamples, seed)["rows"]
        if by_class and self._data["class_summary"] and self._aggregates().has_whole:
            rows = _of_same_groups(self._uncertainty("further", confidence, resamples, seed)["rows"], rows)
        return _by_group_and_statistic(rows)

    def calibration(self, confidence: float | None = None) -> pd.DataFrame:
        """Each group's "observed_expected", "intercept" and "slope", indexed and with columns as `group_intervals`.

        A calibrated model has 1, 0 and 1. A ratio above 1, like an intercept above 0, means that the risk is
        underestimated. A slope below 1 means that the probabilities are too extreme. The intercept is fitted with the
        slope held at 1. The slope leaves out probabilities of exactly 0 or 1, and `reason` counts any that were wrong.
        """
        return _by_group_and_statistic(self._uncertainty("calibration", confidence, None, None)["rows"])

    def table(self, confidence: float | None = None) -> pd.DataFrame:
        """A paper's table, as text: each group's size and main statistics with their intervals, then all pooled.

        It is indexed by (attribute, group), and with several labels or organs by class too. "All" marks what is pooled.
        A classifier has cases/n, AUC, sensitivity, specificity, PPV and NPV, or the statistics of the chosen `metrics`.
        """
        if confidence is None and self._source is not None:
            confidence = IntervalOptions().confidence
        self._add_group_intervals(confidence)
        return paper_table(self._aggregates())

    def methods(self, confidence: float | None = None) -> str:
        """A paragraph for a paper, on what was done for this report, followed by its references.

        It covers `calibration()`, and contrasts with a reference, `adjust_for` or a baseline, once they were asked for.
        """
        self._add_findings(confidence)
        return str(Methods(Evidence(self._aggregates())))

    def contrasts(
        self,
        reference: Mapping[str, Any] | None = None,
        adjust_for: str | Sequence[str] | None = None,
        baseline: FairnessReport | None = None,
        confidence: float | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        *,
        within_groups: bool = False,
    ) -> pd.DataFrame:
        """Each group against its reference, indexed by (attribute, group, statistic).

        `difference` is `value` minus `reference_value`. `low`, `high` and `p_value` are that row's own and agree with
        each other; `adjusted_p` allows for the whole table. `reason` says why any of them is NaN. With several labels
        or organs, a row is the signed mean over them. The latest table with the default first three arguments is saved
        with the report.

        Args:
            reference: A group, or a list of them, by attribute: `{"race": "Caucasian"}`. By default the privileged
                groups, or else all the others pooled.
            adjust_for: Other attributes, or a number of the samples such as "true_volume", by its quartiles. Both
                sides are standardised to their joint mix of these, and `crude_difference` stands beside the result.
            baseline: Another model's report on the same samples. `difference` is then this model's difference minus
                the baseline's, paired by `sample_ids`, or by position where labels and groups agree row by row.
            confidence: Of the intervals; by default 0.95.
            resamples: For a statistic that has no influence function; by default 1000.
            seed: Of those resamples; by default 0.
            within_groups: For AUC and average precision, take the mean of the reference's groups, as `explain()` does.
                Pooled, their AUC also reflects how the groups differ in risk, and can be above that of each.
        """
        question = self._question(reference, adjust_for, baseline, within_groups)
        rows = self._contrasts("contrasts", question, confidence, resamples, seed)
        return frame(rows, ["attribute", "group", "statistic"], contrasts.USUAL_COLUMNS)

    def class_contrasts(
        self,
        reference: Mapping[str, Any] | None = None,
        adjust_for: str | Sequence[str] | None = None,
        baseline: FairnessReport | None = None,
        confidence: float | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        *,
        within_groups: bool = False,
    ) -> pd.DataFrame:
        """`contrasts` for each label, class or organ, indexed by (attribute, group, class, statistic)."""
        question = self._question(reference, adjust_for, baseline, within_groups)
        rows = self._contrasts("class_contrasts", question, confidence, resamples, seed)
        return frame(rows, ["attribute", "group", "class", "statistic"], contrasts.USUAL_COLUMNS)

    def _question(
        self,
        reference: Mapping[str, Any] | None,
        adjust_for: str | Sequence[str] | None,
        baseline: Any,
        within_groups: bool,
    ) -> Question:
        if baseline is None:
            return Question(reference, as_names(adjust_for), None, within_groups)
        if not isinstance(baseline, FairnessReport):
            raise ValueError(f"baseline must be another model's report, but it is a {type(baseline).__name__}.")
        return Question(reference, as_names(adjust_for), baseline._samples(), within_groups)

    def _contrasts(self, table: str, question: Question, *options: Any) -> list[dict[str, Any]]:
        if question.is_plain:
            return self._uncertainty(table, *options)["rows"]
        rows = _INTERVAL_ROWS[table](self._samples(), IntervalOptions(**_given(*options)), question)
        self._remember(question, rows)
        return rows

    def _remember(self, question: Question, rows: list[dict[str, Any]]) -> None:
        """For the methods paragraph."""
        references = contrasts.named_references(rows)
        asked = {"reference": references, "adjust_for": [*question.adjust_for], "baseline": bool(question.baseline)}
        if any(asked.values()) and asked not in self._data.get("further_contrasts", []):
            self._data.setdefault("further_contrasts", []).append(asked)

    def _samples(self) -> ReportBuilder:
        if self._source is None:
            raise ValueError(
                "A reference, adjust_for and a baseline need the samples, and a saved report holds only aggregates. "
                "Evaluate the predictions again."
            )
        return self._source

    def _uncertainty(
        self, table: str, confidence: float | None, resamples: int | None, seed: int | None
    ) -> dict[str, Any]:
        asked = _given(confidence, resamples, seed)
        stored = self._tables().get(table)
        if self._source is None:
            if stored is None or any(stored[name] != value for name, value in asked.items()):
                raise ValueError(
                    "These intervals need the samples, and a saved report holds only aggregates. "
                    "Ask for them before to_json(), and they are saved with it."
                )
            return stored
        plan = IntervalOptions(**asked)
        if stored is None or any(stored[name] != value for name, value in asdict(plan).items()):
            stored = files.normalised(asdict(plan) | {"rows": _INTERVAL_ROWS[table](self._source, plan)})
            self._data["intervals"] = dict(sorted((self._data.get("intervals", {}) | {table: stored}).items()))
        return stored

    def _tables(self) -> dict[str, Any]:
        """The interval tables so far, for a method that uses them."""
        if self._prepared:
            self._data["intervals"], self._prepared = self._prepared, {}
        return self._data.get("intervals", {})

    def _aggregates(self) -> Aggregates:
        return Aggregates(self._data)

    def _latest_options(self, confidence: float | None, *tables: str) -> tuple[Any, Any, Any]:
        """The options of the first of these tables that there is, unless another confidence is asked for."""
        stored = next(filter(None, map(self._tables().get, tables)), None)
        if stored is None or confidence not in (None, stored["confidence"]):
            return confidence, None, None
        return stored["confidence"], stored["resamples"], stored["seed"]

    def _add_tables(self, names: Sequence[str], confidence: float | None, *like: str) -> None:
        """A saved report makes do with what it has, unless a confidence is asked for."""
        options = self._latest_options(confidence, *like)
        if self._source is not None or confidence is not None:
            for name in names:
                self._uncertainty(name, *options)

    def _add_findings(self, confidence: float | None) -> None:
        self._add_tables(["family"], confidence, "metrics", "family", "contrasts", "class_contrasts")

    def _add_group_intervals(self, confidence: float | None) -> None:
        self._add_tables(["groups", "further"], confidence, "groups", "metrics")

    def _add_class_checks(self) -> None:
        """With several classes, verdicts need each class's intervals, made as the metrics' latest were."""
        if "metrics" in self._data.get("intervals", {}) and self._data["class_summary"]:
            self._add_tables(["class_checks"], None, "metrics")

    def _complete_intervals(self) -> None:
        """Before saving: a report that has intervals must give the same verdicts, findings and table when reloaded."""
        stored = self._data.get("intervals", {})
        self._add_class_checks()
        if stored.keys() & {"metrics", "contrasts", "class_contrasts"}:
            self._add_findings(None)
        if "groups" in stored:
            self._add_group_intervals(None)

    def _judged(self, bands: Bands | None, confidence: float | None) -> tuple[ByMetric, Checks, float]:
        """Intervals and verdicts by (attribute, metric), and their confidence."""
        stored = self._tables().get("metrics")
        if confidence is not None or (stored is None and self._source is not None):
            stored = self._uncertainty("metrics", confidence, None, None)
        self._add_class_checks()
        stored = stored or asdict(IntervalOptions()) | {"rows": []}
        known = {(row["attribute"], row["metric"]): row for row in stored["rows"]}
        return known, checks(self._data, bands), stored["confidence"]

    def verdicts(self, bands: Bands | None = None, confidence: float | None = None) -> pd.DataFrame:
        """Each metric that has a band, indexed by (attribute, metric), with its `value` and `verdict`.

        The verdict is "within" if the whole interval is in the band, "outside" if all of it is outside, "undefined"
        if the metric is, and otherwise "inconclusive". With several labels or organs the worst decides: `class` names
        it, and the figures are its own. `note` says why a check is not settled, and which groups it leaves out.

        Args:
            bands: Changes to the defaults, by metric: `(low, high)`, a number for plus or minus it, or None for no
                check. Differences of error rates have 0.1. AUC and Dice gaps have none. Statistical parity (0.1) and
                disparate impact (0.8, 1.2) have theirs without labels, with `privileged` or `favorable_outcome=0`.
            confidence: Of the intervals. By default that of the latest `intervals()`, or 0.95.
        """
        rows = []
        for (attribute, metric), check in self._judged(bands, confidence)[1].items():
            figures = check.value, check.verdict, check.low, check.high, *check.band
            cells = zip(_VERDICT_COLUMNS, (*figures, check.class_name, explanation.note(check)), strict=True)
            rows.append({"attribute": attribute, "metric": metric, **dict(cells)})
        return frame(rows, ["attribute", "metric"], _VERDICT_COLUMNS)

    def require(self, bands: Bands | None = None, confidence: float | None = None) -> None:
        """A release gate: raise `AssertionError` unless every check is "within". The arguments are those of `verdicts`.

        The message names each check that is not. It also fails if there is nothing to check, or if `bands` asks for a
        metric that the report does not hold.
        """
        judged = self._judged(bands, confidence)[1]
        required = [metric for metric, band in (bands or {}).items() if band is not None]
        if lines := explanation.objections(self._data["findings"], judged, required):
            raise AssertionError("\n".join(map(text.printable, lines)))

    def explain(self, bands: Bands | None = None, confidence: float | None = None) -> str:
        """The findings, strongest first, and then the `verdicts`, in plain sentences.

        A group is said to do worse only where its own test says so, adjusted for every comparison in the report.
        Where none does, it says how large a gap is still possible.
        """
        judged = self._judged(bands, confidence)
        self._add_findings(None)
        return explanation.explain(self._aggregates(), *judged)

    def compare(self, other: FairnessReport) -> pd.DataFrame:
        """Two reports side by side, indexed by (attribute, metric): `self`, `other`, and `change`, other minus self.

        A gap has no sign, so `self_worst_group` and `other_worst_group` say who is worse off in each. With several
        labels that is in the label that `self_worst_class` and `other_worst_class` name.
        """
        if not isinstance(other, FairnessReport) or other.task != self.task:
            raise ValueError(f"compare needs another {self.task} report, such as evaluate() or from_json() gives.")
        return side_by_side(self._data, other._data)

    def _closing_table(self) -> str:
        """What the callback prints."""
        judged = self._judged(None, None)[1]
        self._add_findings(None)
        return printed.compact(self._aggregates(), judged)

    def plot(
        self,
        kind: str = "groups",
        *,
        attribute: str | Sequence[str] | None = None,
        statistic: str | None = None,
        class_name: str | Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
        max_groups: int | None = None,
    ) -> tuple[Figure, Any]:
        """A matplotlib figure, and its axes: one, or a flat array with one for each attribute and class.

        Args:
            kind: "groups" (each group's value, interval and size, against the pooled value), "contrasts" (a forest
                plot), "roc", "pr", "threshold", "calibration", "distribution" (also called "dice") or "heatmap".
            attribute: One or several; by default all. A heat map takes two, by default the first two.
            statistic: A column of `by_group`, for "groups", "contrasts", "distribution" and "heatmap". By default the
                first, and for "contrasts" that of the strongest finding.
            class_name: One or several labels or organs. By default each label, or the mean over organs.
            groups: The groups to show, of one attribute.
            max_groups: Beyond this many, only the lowest and highest are shown. By default 40, or 7 curves.
        """
        require_matplotlib()
        from torchfair._report.plots import kinds

        if kind == "groups":
            self._add_group_intervals(None)
        if kind == "contrasts":
            self._add_findings(None)
        panels = Panels(self._aggregates(), self._source)
        return kinds.plot(panels, kind, attribute, statistic, class_name, groups, max_groups)

    def to_html(
        self,
        path: files.Location | None = None,
        *,
        bands: Bands | None = None,
        confidence: float | None = None,
        adjust_for: str | Sequence[str] | None = None,
    ) -> str:
        """One self-contained page, also written to `path` if one is given.

        `bands` and `confidence` are those of `verdicts`. `adjust_for` adds a table of `contrasts` with that case mix.
        """
        document = self._html(bands, confidence, whole_page=True, adjust_for=adjust_for)
        if path is not None:
            files.write_atomically(path, document)
        return document

    def _repr_html_(self) -> str:
        return self._html(None, None, whole_page=False)

    def _html(
        self,
        bands: Bands | None,
        confidence: float | None,
        whole_page: bool,
        adjust_for: str | Sequence[str] | None = None,
    ) -> str:
        from torchfair._report.html import page

        judged = self._judged(bands, confidence)
        self._add_findings(None)
        if self._source is not None:
            self._add_group_intervals(confidence)
        standardised = self._standardised(adjust_for)
        return page.render(Panels(self._aggregates(), self._source), *judged, whole_page, standardised)

    def _standardised(self, adjust_for: str | Sequence[str] | None) -> Standardised | None:
        question = Question(adjust_for=as_names(adjust_for))
        if question.is_plain or not self._data["summary"]:
            return None
        source = self._samples()
        options = IntervalOptions(**_given(*self._latest_options(None, "family")))
        rows = contrasts.family_rows(source, options, question)
        self._remember(question, rows)
        return Standardised(covariates(source.cohort, question.adjust_for), files.strict(rows))

    def to_markdown(self) -> str:
        """The summary, each attribute's groups and the warnings, as Markdown."""
        return markdown.document(self._aggregates())

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values, with None for NaN. It holds aggregates only."""
        self._complete_intervals()
        return files.strict(self._data)

    def to_json(self, path: files.Location | None = None) -> str:
        """The report as strict JSON, also written to `path` if one is given. The same data give the same bytes."""
        document = json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"
        if path is not None:
            files.write_atomically(path, document)
        return document

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> FairnessReport:
        """The report that `to_dict` gave."""
        return cls(files.checked(data))

    @classmethod
    def _from_another_process(cls, data: dict[str, Any]) -> FairnessReport:
        """Like a report with samples, it gives its intervals when asked, and saves them only after that."""
        report = cls.from_dict(data)
        report._prepared = report._data.pop("intervals", {})
        return report

    @classmethod
    def from_json(cls, path: files.Location) -> FairnessReport:
        """The report that `to_json` wrote to `path`, or returned as text."""
        if isinstance(path, str) and path.lstrip().startswith("{") and path.rstrip().endswith("}"):
            return cls.from_dict(json.loads(path))
        return cls.from_dict(files.read_json(path))

    def __repr__(self) -> str:
        return printed.full(self._aggregates())

    def __copy__(self) -> FairnessReport:
        copied = FairnessReport(self._data, self._source)
        copied._prepared = self._prepared
        return copied

    def __getstate__(self) -> dict[str, Any]:
        self._complete_intervals()
        # A pickled report, like its JSON, must not carry anyone's samples.
        return {"_data": self._data, "_source": None, "_prepared": self._prepared}
