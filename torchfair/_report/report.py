"""`FairnessReport`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, final

from torchfair._errors import issue_warnings, require_matplotlib, with_article
from torchfair._report.aggregates import Aggregates
from torchfair._report.analysis import Analysis
from torchfair._report.checks import Bands, cases_needed, checks, objections
from torchfair._report.compare.side_by_side import two_side_by_side
from torchfair._report.frames import frame, nan_for_none
from torchfair._report.html.page import listed_classes, page
from torchfair._report.intervals import TABLES, contrast_table
from torchfair._report.paper import markdown
from torchfair._report.paper.methods import Further, methods, named_references
from torchfair._report.paper.table import paper_table
from torchfair._report.saved import files, formats
from torchfair._report.subgroups import RESAMPLES, SUBGROUP_COLUMNS, searched, subgroup_rows
from torchfair._report.summary import printed
from torchfair._report.summary.lines import summary
from torchfair._report.values import report_values
from torchfair._stats.contrasts.rows import contrast_rows
from torchfair._stats.contrasts.strata import adjusted_for
from torchfair._stats.intervals.group_rows import Level
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.statistics.calibration_table import why_no_calibration
from torchfair._tasks.segmentation.results import lesion_sizes
from torchfair._tasks.segmentation.results.cases import case_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_OF_METRICS = ("value", "low", "high", "p_value", "chance", "reason")
_OF_GROUPS = ("value", "low", "high", "reason")
_OF_CONTRASTS = ("value", "reference_value", "difference", "low", "high", "p_value", "adjusted_p")
_OF_VERDICTS = ("value", "verdict", "low", "high", "band_low", "band_high", "class", "note", "cases_needed")
_MOST_SAVED_IN_FULL = 1_000  # combinations of group, class and statistic
_NOT_SAVED = (
    "These intervals need the samples, and this report was saved without them. Evaluate the predictions again, or "
    "save it with to_json(confidence=..., intervals='all')."
)


@final
class FairnessReport:
    """Who is served worse, and by how much. It never changes, and each answer depends on its arguments alone.

    Made by `evaluate` and its siblings, a report metric's `report()`, or `from_json`. Start with `explain`; then
    `summary`, `by_group` and `contrasts` have the numbers, `require` is a gate, and `plot` and `to_html` show it.
    """

    def __init__(self, data: Row, analysis: Analysis | None, saved: Mapping[str, Row] | None = None) -> None:
        self._data, self._analysis, self._saved = data, analysis, saved or {}
        self._views: dict[IntervalOptions, Aggregates] = {}

    @property
    def task(self) -> str:
        """Such as "classification", "segmentation", "regression" or "scores"."""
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
            raise ValueError(f"Only a segmentation report lists its cases, and this is {with_article(self.task)} one.")
        return case_table(self._samples("cases needs").cohort)

    def lesions_by_size(self, confidence: float | None = None) -> pd.DataFrame:
        """The share of true lesions that were found, indexed by (attribute, group, class, size).

        Each lesion counts once, and the intervals treat a patient's lesions together. The option `lesion_sizes` sets
        the volumes between the rows. It needs a lesion measure, and the samples.
        """
        rows = lesion_sizes.lesion_rows(self._samples("lesions_by_size needs").evaluation, _options(confidence))
        return frame(rows, list(lesion_sizes.INDEX), lesion_sizes.COLUMNS)

    @property
    def overall(self) -> dict[str, float]:
        """The statistics of `by_group`, on all samples."""
        return {name: nan_for_none(self._data["overall"][name]) for name in self._data["statistics"]}

    @property
    def warnings(self) -> list[str]:
        """What is undefined, what was left out, and what could mislead."""
        return list(self._data["warnings"])

    @property
    def repeats(self) -> int | None:
        """How many rows were left out because a sampler, another rank or `sample_ids` held their sample twice.

        It is not saved, so that any number of ranks writes the same JSON. A reloaded report gives None.
        """
        if self._analysis is None:
            return None
        return self._analysis.cohort.repeats

    @property
    def possible_repeats(self) -> int | None:
        """How many rows were kept although they could be a sampler's repeats. Like `repeats`, it is not saved."""
        if self._analysis is None:
            return None
        return self._analysis.cohort.possible_repeats

    @property
    def metadata(self) -> dict[str, Any]:
        """How the input was read: the options, the kind of scores, the thresholds, the missing values."""
        return formats.without_nan(self._data["metadata"])

    def explain(self, bands: Bands | None = None, confidence: float | None = None) -> str:
        """The summary, which has a line for all samples and one for each attribute, and then what it rests on.

        A group is said to do worse only where a test of a primary statistic shows it, adjusted for all such tests in
        the report. `bands` and `confidence` are those of `verdicts`.
        """
        return printed.explanation(self._at(confidence), bands)

    def _summary(self) -> str:
        """The first paragraph of `explain`."""
        return str(summary(self._at()))

    def verdicts(self, bands: Bands | None = None, confidence: float | None = None) -> pd.DataFrame:
        """Each check, indexed by (attribute, metric), with its `value` and `verdict`.

        The verdict is "within" if the whole interval is in the band, "outside" if all of it is outside, "undefined"
        if the metric is, and otherwise "inconclusive". With several labels or organs the worst decides: `class` names
        it, and the figures are its own. `note` says why a check is not settled, and which groups it leaves out.

        For an inconclusive gap or ratio, `cases_needed` is how many of the samples that it uses (cases, for
        sensitivity), in today's mix of groups, give an 80% chance of "within" if there is no true gap. With several
        labels it counts those of `class`, and all must pass. It is NaN where the data cannot say.

        Args:
            bands: Changes to the defaults: `(low, high)`, a number for plus or minus it, or None for no check. A
                metric's name bounds that metric, and a statistic's bounds every group: `{"sensitivity": (0.8, 1)}`.
                By default the primary statistics are checked: the gaps in sensitivity and in false alarms (0.1), the
                ratio between groups' observed/expected (0.8, 1.25), and parity where it was asked for.
            confidence: Of the intervals; by default 0.95.
        """
        report, rows = self._at(confidence, "metrics"), []
        for check in checks(report, bands):
            needed = cases_needed(report, check)
            figures = check.value, check.verdict, check.low, check.high, *check.band
            cells = *figures, check.class_name, check.note, needed and float(needed.cases)
            rows.append(
                {"attribute": check.attribute, "metric": check.metric, **dict(zip(_OF_VERDICTS, cells, strict=True))}
            )
        return frame(rows, ["attribute", "metric"], _OF_VERDICTS)

    def require(
        self, bands: Bands | None = None, confidence: float | None = None, *, allow_inconclusive: bool = False
    ) -> None:
        """A release gate: raise `AssertionError` unless every check of `verdicts` is "within".

        The message names each check that is not. With `allow_inconclusive`, only "outside" and "undefined" fail. It
        also fails if there is nothing to check, or if `bands` asks for a metric that the report does not hold.
        """
        if lines := objections(self._at(confidence, "metrics"), bands, allow_inconclusive):
            raise AssertionError("\n".join(lines))

    def contrasts(
        self,
        reference: Mapping[str, Any] | None = None,
        adjust_for: str | Sequence[str] | None = None,
        baseline: FairnessReport | None = None,
        confidence: float | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        *,
        within_groups: bool = True,
    ) -> pd.DataFrame:
        """Each group against its reference, indexed by (attribute, group, statistic).

        `difference` is `value` minus `reference_value`. `low`, `high` and `p_value` are that row's own and agree with
        each other; `adjusted_p` allows for the whole table. `reason` says why any of them is NaN. With several labels
        or organs, `value` is that of `by_group`.

        Args:
            reference: A group, or a list of them, by attribute: `{"race": "Caucasian"}`. By default the privileged
                groups, or else all the others pooled.
            adjust_for: Other attributes, covariates, or a number of the samples such as "true_volume". Both
                sides are standardised to their joint mix of these, and `crude_difference` stands beside the result.
            baseline: Another model's report on the same samples. `difference` is then this model's difference minus
                the baseline's, paired by `sample_ids`, or by position where labels and groups agree row by row.
            confidence: Of the intervals; by default 0.95.
            resamples: For a statistic that has no influence function; by default 1000.
            seed: Of those resamples; by default 0.
            within_groups: For AUC and average precision, take the mean of the reference's groups. With False they
                are pooled, and their AUC also reflects how the groups differ in risk, and can be above that of each.
        """
        question = reference, adjust_for, baseline, within_groups
        rows = self._contrasts("headline", *question, _given(confidence, resamples, seed))
        return frame(rows, ["attribute", "group", "statistic"], () if rows else _OF_CONTRASTS)

    def class_contrasts(
        self,
        reference: Mapping[str, Any] | None = None,
        adjust_for: str | Sequence[str] | None = None,
        baseline: FairnessReport | None = None,
        confidence: float | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        *,
        within_groups: bool = True,
    ) -> pd.DataFrame:
        """`contrasts` for each label, class or organ, indexed by (attribute, group, class, statistic)."""
        question = reference, adjust_for, baseline, within_groups
        rows = self._contrasts("classes", *question, _given(confidence, resamples, seed))
        return frame(rows, ["attribute", "group", "class", "statistic"], () if rows else _OF_CONTRASTS)

    def _contrasts(
        self, level: Level, reference: Any, adjust_for: Any, baseline: Any, within_groups: bool, options: Row
    ) -> list[Row]:
        if reference is None and adjust_for is None and baseline is None and within_groups:
            return self._rows({"headline": "contrasts", "classes": "class_contrasts"}[level], options)
        if baseline is not None:
            if not isinstance(baseline, FairnessReport):
                raise ValueError(f"baseline must be another model's report, but it is a {type(baseline).__name__}.")
            baseline = baseline._samples()
        question = {"reference": reference, "adjust_for": adjust_for, "within_groups": within_groups}
        return contrast_table(self._samples(), IntervalOptions(**options), level, baseline=baseline, **question)

    def worst_subgroups(
        self,
        statistic: str | Statistic,
        depth: int = 3,
        top: int = 3,
        *,
        class_name: str | None = None,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The combinations of attributes and covariates where a statistic is worst, the clearest first.

        `rule` is for reading. `conditions` maps a column to a list of values, or to `(low, high)` for
        `low <= x < high`, and `n` samples meet them. A search finds something even in a fair model, so read
        `adjusted_p`, which allows for the whole search. `value` is exaggerated by having been chosen, and
        `reference_value` is that of all other samples. `difference` is cross-fitted, so it is not exaggerated.

        Args:
            statistic: Any mean over samples, such as "sensitivity", "brier", "dice" or "mae", but not AUC.
            depth: The most conditions in a rule, from 1 to 3.
            top: The most rows. Each is sought among the samples that are in no row above it.
            class_name: One label, class or organ. By default the mean over them.
            resamples: The most permutations. With 0 there is no test.
            seed: Of the permutations and the folds.
        """
        import pandas as pd

        rows = subgroup_rows(self._analysis, statistic, depth, top, class_name, resamples, seed)
        return pd.DataFrame(rows, columns=list(SUBGROUP_COLUMNS)).astype(SUBGROUP_COLUMNS)

    def intervals(
        self, confidence: float | None = None, resamples: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Each metric's `value`, `low`, `high`, `p_value` and `chance`, indexed by (attribute, metric).

        `reason` says why any of them is NaN. The defaults are 0.95, 1000 and 0. It needs no other rank.
        """
        return frame(self._rows("metrics", _given(confidence, resamples, seed)), ["attribute", "metric"], _OF_METRICS)

    def class_intervals(
        self, confidence: float | None = None, resamples: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """`intervals` for each label, class or organ, indexed by (attribute, class, metric)."""
        rows = self._rows("class_metrics", _given(confidence, resamples, seed))
        return frame(rows, ["attribute", "class", "metric"], _OF_METRICS)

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
        with `by_class=True` or any `average` but "samples". Top-1 accuracy has the class "All".
        """
        rows = self._rows("groups", _given(confidence, resamples, seed))
        report, index = self._at(confidence, "groups"), ["attribute", "group", "statistic"]
        if report.classes and (by_class or not report.has_whole):
            index.insert(2, "class")
            of_all = [row | {"class": "All"} for row in rows if not report.glossary[row["statistic"]].per_class]
            rows = [row for row in rows if row["class"] is not None] + of_all
        else:
            rows = [row for row in rows if row["class"] is None]
        if report.data["by_group"] and report.titles.keys() - {row["statistic"] for row in rows}:
            raise ValueError(_NOT_SAVED)
        return frame(rows, index, _OF_GROUPS)

    def calibration(self, confidence: float | None = None) -> pd.DataFrame:
        """Each group's "observed_expected", "intercept" and "slope", indexed and with columns as `group_intervals`.

        A calibrated model has 1, 0 and 1. A ratio above 1, like an intercept above 0, means that the risk is
        underestimated. A slope below 1 means that the probabilities are too extreme. The intercept is fitted with the
        slope held at 1. The slope leaves out probabilities of exactly 0 or 1, and `reason` counts any that were wrong.
        """
        if self._analysis is not None and (reason := why_no_calibration(self._analysis.evaluation, self.task)):
            raise ValueError(f"calibration() needs a classifier's probabilities and labels, but {reason}.")
        rows = self._rows("calibration", _given(confidence))
        of_class = ["class"] * bool(self._data["class_summary"])
        return frame(rows, ["attribute", "group", *of_class, "statistic"], _OF_GROUPS)

    def compare(self, other: FairnessReport) -> pd.DataFrame:
        """Two reports side by side, indexed by (attribute, metric): `self`, `other`, and `change`, other minus self.

        A gap has no sign, so `self_worst_group` and `other_worst_group` say who is worse off in each. With several
        labels that is in the label that `self_worst_class` and `other_worst_class` name.
        """
        if not isinstance(other, FairnessReport) or other.task != self.task:
            raise ValueError(f"compare needs another {self.task} report, such as evaluate() or from_json() gives.")
        return two_side_by_side(self._data, other._data)

    def table(self, confidence: float | None = None, *, statistics: str | Sequence[str] | None = None) -> pd.DataFrame:
        """A paper's table, as text: each group's size and statistics with their intervals, then all pooled.

        It is indexed by (attribute, group), and with several labels or organs by class too. "All" marks what is pooled,
        and "(missing)" counts the samples with no group. Its `to_latex()` escapes the text.

        Args:
            confidence: Of the intervals; by default 0.95.
            statistics: Columns of `by_group`, or names such as "sensitivity". By default a classifier has AUC,
                sensitivity, specificity, PPV and NPV, and other tasks have their measures, with medians for distances.
        """
        return paper_table(self._at(confidence, "groups"), statistics)

    def methods(
        self,
        confidence: float | None = None,
        *,
        reference: Mapping[str, Any] | None = None,
        adjust_for: str | Sequence[str] | None = None,
        baseline: FairnessReport | None = None,
        calibration: bool = False,
        subgroups: bool = False,
    ) -> str:
        """A paragraph for a paper, on what was done for this report, followed by its references.

        If the paper has `contrasts` with a `reference`, `adjust_for` or a `baseline`, pass the same here. If it has
        the table of `calibration()`, pass `calibration=True`; and for `worst_subgroups`, `subgroups=True`.
        """
        further = Further({}, [], False)
        if any(argument is not None for argument in (reference, adjust_for, baseline)):
            rows = self._contrasts("headline", reference, adjust_for, baseline, True, _given(confidence))
            asked = [row for row in rows if not isinstance(reference, Mapping) or row["attribute"] in reference]
            references = {} if reference is None else named_references(asked)
            further = Further(references, adjusted_for(self._samples().cohort, adjust_for), baseline is not None)
        return str(methods(self._at(confidence), further, calibration, subgroups))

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
                plot), "roc", "pr", "threshold", "calibration", "distribution" (or "dice"), "size" or "heatmap".
            attribute: One or several; by default all. A heat map takes two, by default the first two.
            statistic: A column of `by_group`, for any kind but a classifier's curves. By default the first, and for
                "contrasts" that of the largest finding.
            class_name: One or several labels or organs. By default each label, or the mean over organs.
            groups: The groups to show, of one attribute.
            max_groups: Beyond this many, only the lowest and highest are shown. By default 40, or 7 curves.
        """
        require_matplotlib()
        from torchfair._report.plots import kinds

        return kinds.plot(self._at(), kind, attribute, statistic, class_name, groups, max_groups)

    def to_html(
        self,
        path: files.Location | None = None,
        *,
        title: str = "Fairness report",
        bands: Bands | None = None,
        confidence: float | None = None,
        adjust_for: str | Sequence[str] | None = None,
        subgroups: bool | str | Sequence[str] = False,
    ) -> str:
        """One self-contained page, also written to `path` if one is given.

        `bands` and `confidence` are those of `verdicts`. `adjust_for` adds a table of `contrasts` with that case mix.
        `subgroups` adds `worst_subgroups` of these statistics, or with True of the primary ones that are means. Their
        rules name covariates and their values.
        """
        case_mix, adjusted = [], []
        if adjust_for is not None:
            analysis, options = self._samples(), _options(confidence)
            case_mix = adjusted_for(analysis.cohort, adjust_for)
            rows = contrast_rows(analysis.evaluation, analysis.primary, options, level="headline", adjust_for=case_mix)
            adjusted = formats.without_nan(rows)
        document = page(self._at(confidence), title, bands, case_mix, adjusted, searched(self._analysis, subgroups))
        if path is not None:
            files.write_atomically(path, document)
        return document

    def _repr_html_(self) -> str:
        return page(self._at(), "Fairness report", whole_page=False)

    def to_markdown(self, confidence: float | None = None) -> str:
        """For a model card: the summary, each group's statistics with their intervals, the metrics and the warnings."""
        return markdown.document(self._at(confidence))

    def to_dict(
        self, *, confidence: float | None = None, intervals: bool | Literal["shown", "all"] = True
    ) -> dict[str, Any]:
        """What `to_json` writes, as JSON values."""
        if intervals not in (True, False, "shown", "all"):
            raise ValueError(f"intervals must be True, False, 'shown' or 'all', but it is {intervals!r}.")
        tables: Mapping[str, Row] = {}
        if intervals and self._analysis is not None:
            wanted: Mapping[str, Sequence[str] | None] = dict.fromkeys(TABLES)
            cells = (len(self._data["by_group"]) + len(self._data["by_class"])) * len(
                self._analysis.contents.statistics
            )
            if intervals == "shown" or (intervals != "all" and cells > _MOST_SAVED_IN_FULL):
                wanted = _shown(self._at(confidence))
            tables = self._at(confidence).to_save(wanted)
        elif intervals:
            self._at(confidence)  # refuses a confidence that was not saved
            tables = self._saved
        return formats.written(self._data, tables)

    def to_json(
        self,
        path: files.Location | None = None,
        *,
        confidence: float | None = None,
        intervals: bool | Literal["shown", "all"] = True,
    ) -> str:
        """The report as strict JSON, also written to `path` if one is given. It holds aggregates, and no samples.

        Args:
            path: A file, or any URL that fsspec opens.
            confidence: Of the intervals and tests that are saved; by default 0.95.
            intervals: "all"; or "shown", for those of the summary, default checks, table and page. True is "all",
                unless the report is large. With False none is computed, and the reloaded report claims nothing.
        """
        data = self.to_dict(confidence=confidence, intervals=intervals)
        document = json.dumps(data, allow_nan=False, separators=(",", ":")) + "\n"
        if path is not None:
            files.write_atomically(path, document)
        return document

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> FairnessReport:
        """The report that `to_dict` gave, in this release or an earlier one."""
        values, tables = formats.read(data)
        return cls(values, None, tables)

    @classmethod
    def from_json(cls, path: files.Location) -> FairnessReport:
        """The report that `to_json` wrote to `path`, or returned as text."""
        if isinstance(path, str) and path.lstrip().startswith("{") and path.rstrip().endswith("}"):
            return cls.from_dict(json.loads(path))
        return cls.from_dict(files.read_json(path))

    def _samples(self, who_needs: str = "A reference, adjust_for, a baseline and within_groups=False need") -> Analysis:
        if self._analysis is None:
            raise ValueError(
                f"{who_needs} the samples, and a saved report holds only aggregates. Evaluate the predictions again."
            )
        return self._analysis

    def _view(self, options: IntervalOptions) -> Aggregates:
        if options not in self._views:
            self._views[options] = Aggregates(self._data, options, self._analysis, self._saved)
        return self._views[options]

    def _rows(self, table: str, options: Row) -> list[Row]:
        """A whole table of intervals. `options` holds those that were given."""
        if self._analysis is not None:
            return self._view(IntervalOptions(**options)).intervals(table) or []
        saved = self._saved.get(table)
        if (
            saved is None
            or not saved.get("is_whole", True)
            or any(saved[name] != value for name, value in options.items())
        ):
            raise ValueError(_NOT_SAVED)
        return saved["rows"]

    def _at(self, confidence: float | None = None, table: str = "primary") -> Aggregates:
        """The report at one confidence. A reloaded one has its file's, where 0.2 gave each `table` its own."""
        options = _options(confidence)
        if self._analysis is not None:
            return self._view(options)
        saved = [each["confidence"] for each in filter(None, [self._saved.get(table), *self._saved.values()])]
        if confidence is None:
            return self._view(_options(next(iter(saved), None)))
        if confidence not in saved:
            raise ValueError(_NOT_SAVED)
        return self._view(options)

    def __repr__(self) -> str:
        return printed.full(self._at())

    def __copy__(self) -> FairnessReport:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> FairnessReport:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled report, like its JSON, must not carry anyone's samples.
        return FairnessReport.from_dict, (self.to_dict(),)


def report_of(analysis: Analysis) -> FairnessReport:
    if analysis.evaluation.settings.undefined == "raise":
        issue_warnings([each for each in analysis.warnings() if each.code == "undefined"], "raise")
    return FairnessReport(report_values(analysis), analysis)


def _shown(report: Aggregates) -> dict[str, Sequence[str] | None]:
    """The intervals that the summary, the default checks, the table and the page read."""
    checked = list(dict.fromkeys(check.metric for check in checks(report)))
    statistics = list(dict.fromkeys([*report.main, *report.primary]))
    of_checks = dict.fromkeys(["metrics", "class_checks", "joint_checks", "precision"], checked)
    return {
        "primary": None,
        **dict.fromkeys(["groups", "overall"], statistics),
        **of_checks,
        "calibration": listed_classes(report) or None,
    }


def _options(confidence: float | None) -> IntervalOptions:
    return IntervalOptions(**_given(confidence))


def _given(confidence: float | None, resamples: int | None = None, seed: int | None = None) -> Row:
    options = {"confidence": confidence, "resamples": resamples, "seed": seed}
    return {name: value for name, value in options.items() if value is not None}
