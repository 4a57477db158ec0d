"""`FairnessReport.plot`: what each picture draws, and what it withholds."""

import io
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, precision_recall_curve, recall_score, roc_auc_score, roc_curve
from statsmodels.stats.proportion import proportion_confint
from support import label_maps, scored

from torchfair import (
    ClassificationFairness,
    Disparity,
    FairnessReport,
    evaluate,
    evaluate_regression,
    evaluate_scores,
    evaluate_segmentation,
)

pytestmark = pytest.mark.filterwarnings("error")

PREDS, TARGET, GROUP = (column.numpy() for column in scored(1200))
SEX = np.array(["F", "M"])[np.arange(1200) % 2]
REPEATS = np.arange(1200) % 4


@pytest.fixture(scope="module")
def report():
    return evaluate(PREDS, TARGET, {"site": GROUP, "sex": SEX})


def reloaded(report, **options):
    return FairnessReport.from_json(report.to_json(**options))


def names(axes):
    return [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()]


def words(figure):
    return [text.get_text().strip() for text in figure.findobj(Text)]


def dots(axes):
    return axes.lines[0].get_xdata()


def curves(axes):
    """Without the diagonal and single markers."""
    return [line.get_xydata() for line in axes.lines[1:] if len(line.get_xydata()) > 1]


def auc(rows):
    return roc_auc_score(TARGET[rows], PREDS[rows])


class TestGroups:
    def test_values_intervals_sizes_and_the_pooled_value(self, report):
        figure, (site, sex) = report.plot()
        assert isinstance(figure, Figure) and (names(site), names(sex)) == (["0", "1", "2"], ["F", "M"])
        assert dots(site) == pytest.approx([auc(code == GROUP) for code in range(3)])
        assert site.lines[1].get_xdata()[0] == pytest.approx(roc_auc_score(TARGET, PREDS))
        assert f"{auc(SEX == 'F'):.3f}, n=600" in words(figure)
        table = report.group_intervals().xs(("site", "auc"), level=["attribute", "statistic"])
        assert np.array(site.collections[0].get_segments())[..., 0] == pytest.approx(table[["low", "high"]].to_numpy())

    def test_it_does_not_depend_on_earlier_calls(self):
        report = evaluate(PREDS, TARGET, SEX, metrics=["auc_gap"])
        report.intervals(confidence=0.8)
        assert "95% intervals" in report.plot()[1].get_xlabel()

    @pytest.mark.parametrize(("alias", "name"), [("sensitivity", "tpr"), ("specificity", "tnr"), ("ppv", "precision")])
    def test_a_clinician_s_names(self, report, alias, name):
        axes = report.plot(attribute="sex", statistic=alias)[1]
        assert dots(axes).tolist() == report.by_group.loc["sex", name].tolist()

    def test_a_rate_has_its_own_counts(self):
        report = evaluate(PREDS, TARGET, {"sex": SEX, "site": GROUP}, threshold=0.5)
        cases = PREDS[(SEX == "F") & (TARGET == 1)] > 0.5
        assert f"{cases.mean():.3f}, {cases.sum()} of {len(cases)}" in words(report.plot(statistic="tpr")[0])
        cases = PREDS[(SEX == "F") & (TARGET == 1) & (GROUP == 0)] > 0.5
        assert report.plot("heatmap", statistic="tpr")[1].texts[0].get_text().endswith(f"{cases.sum()} of {len(cases)}")

    def test_the_headline_statistic(self):
        assert evaluate(PREDS, groups=SEX).plot()[1].get_title() == "Rate of positive decisions by group"
        axes = evaluate_segmentation(dice=[0.5, 0.7, 0.9], groups=["a", "a", "b"]).plot()[1]
        assert isinstance(axes, Axes) and dots(axes) == pytest.approx([0.6, 0.9])

    def test_groups_without_a_value_get_no_dot(self):
        groups = ["a"] * 4 + ["one label"] * 3 + ["small"] * 2
        preds, target = [0.9, 0.1, 0.4, 0.6, 0.8, 0.7, 0.6, 0.9, 0.1], [1, 0, 1, 0, 1, 1, 1, 1, 0]
        report = evaluate(preds, target, groups, group_names=["a", "one label", "small", "absent"], min_group_size=3)
        figure, axes = report.plot()
        assert dots(axes) == pytest.approx([0.75, np.nan, np.nan, np.nan], nan_ok=True)
        assert {"undefined", "too few to show", "no samples", "n=3", "n=2"} <= set(words(figure))
        assert len(axes.collections[0].get_segments()) == 1
        figure, axes = report.plot("roc")
        assert len(curves(axes)) == 1 and "small (too few to show, n=2)" in words(figure)

    def test_forty_long_names_neither_overlap_nor_leave_the_figure(self):
        sites = [
            f"The Royal University Teaching Hospital of Somewhere, wing {index // 2 % 40}" for index in range(1200)
        ]
        figure, axes = evaluate(PREDS, TARGET, sites, metrics=["auc_gap"]).plot()
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
        assert sorted(names(axes)) == sorted(set(sites))
        assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes)
        assert axes.get_window_extent().width > 2 * figure.dpi

    def test_of_hundreds_the_ends_are_shown(self):
        report = evaluate_segmentation(
            dice=np.arange(300) / 300, groups=[f"g{index}" for index in range(300)], min_group_size=1
        )
        axes = report.plot()[1]
        assert names(axes) == [f"g{index}" for index in (*range(20), *range(280, 300))]
        assert "40 of 300 groups" in axes.get_xlabel()
        assert names(report.plot(max_groups=2)[1]) == ["g0", "g299"]
        assert names(report.plot(groups=["g150", "g7"])[1]) == ["g150", "g7"]

    def test_each_label_has_a_panel(self):
        preds, target = np.column_stack([PREDS, 1 - PREDS]), np.column_stack([TARGET, TARGET])
        report = evaluate(preds, target, SEX, num_labels=2, class_names=["up", "down"], metrics=["auc_gap", "auc"])
        for each in (report, reloaded(report)):
            up, down = each.plot()[1]
            assert (up.get_title(), down.get_title()) == ("up: AUC by group", "down: AUC by group")
            assert dots(down) == pytest.approx([1 - auc(sex == SEX) for sex in "FM"])
            assert down.lines[1].get_xdata()[0] == pytest.approx(1 - roc_auc_score(TARGET, PREDS))

    def test_an_organ(self):
        preds, target = label_maps(8)
        report = evaluate_segmentation(preds, target, [0, 1] * 4, num_classes=3, class_names=["liver", "lung"])
        ours, theirs = (preds == 2).flatten(1), (target == 2).flatten(1)
        dice = 2 * (ours & theirs).sum(1) / (ours.sum(1) + theirs.sum(1))
        axes = report.plot(class_name="lung")[1]
        assert dots(axes) == pytest.approx([float(dice[::2].mean()), float(dice[1::2].mean())])
        assert len(axes.collections[0].get_segments()) == 2


class TestCurves:
    @pytest.mark.parametrize("weights", [None, REPEATS / 7])
    @pytest.mark.parametrize("favourable", [1, 0])
    def test_roc_is_scikit_learn_s(self, weights, favourable):
        preds = PREDS.round(1)
        report = evaluate(preds, TARGET, SEX, sample_weight=weights, favorable_outcome=favourable, metrics=["auc_gap"])
        for sex, curve in zip("FM", curves(report.plot("roc")[1]), strict=True):
            rows = sex == SEX
            weight = None if weights is None else weights[rows]
            scores = preds[rows] if favourable else -preds[rows]
            false, true, _ = roc_curve(TARGET[rows], scores, pos_label=favourable, sample_weight=weight)
            assert curve[1:, 1] == pytest.approx(np.interp(curve[1:, 0], false, true))

    def test_a_curve_does_not_grow_with_the_samples(self, report):
        assert [len(curve) for curve in curves(report.plot("roc", attribute="site")[1])] == [52] * 3

    @pytest.mark.parametrize("repeats", [None, REPEATS])
    def test_calibration_is_scikit_learn_s(self, repeats):
        report = evaluate(PREDS, TARGET, SEX, sample_weight=repeats, num_bins=5, metrics=["ece_gap"])
        for sex, curve in zip("FM", curves(report.plot("calibration")[1]), strict=True):
            rows = np.flatnonzero(sex == SEX).repeat(1 if repeats is None else repeats[sex == SEX])
            observed, predicted = calibration_curve(TARGET[rows], PREDS[rows], n_bins=5)
            assert curve == pytest.approx(np.column_stack([predicted, observed]))

    @pytest.mark.parametrize("visits", [1, 3])
    def test_calibration_bars_are_wilson_s_and_count_patients(self, visits):
        preds, target = np.repeat([0.15, 0.85], 20), np.repeat([0, 1, 0, 1], [17, 3, 5, 15])
        columns = (column.repeat(visits) for column in (preds, target, np.zeros(40, int)))
        axes = evaluate(*columns, subject_ids=np.arange(40).repeat(visits)).plot("calibration")[1]
        expected = np.column_stack(proportion_confint([3, 15], 20, method="wilson"))
        assert np.array(axes.collections[0].get_segments())[..., 1] == pytest.approx(expected)

    @pytest.mark.parametrize("weights", [None, REPEATS / 7])
    def test_precision_and_recall_are_scikit_learn_s(self, weights):
        preds, rows = PREDS.round(1), SEX == "M"
        figure, axes = evaluate(preds, TARGET, SEX, sample_weight=weights).plot("pr")
        data = {
            "y_true": TARGET[rows],
            "y_score": preds[rows],
            "sample_weight": None if weights is None else weights[rows],
        }
        precision, recall, _ = precision_recall_curve(**data)
        for x, y in axes.lines[2].get_xydata():
            assert y == pytest.approx(precision[recall == recall[recall >= x - 1e-12].min()].max())
        assert f"M (average precision {average_precision_score(**data):.3f}, n=600)" in words(figure)

    @pytest.mark.parametrize("score_type", ["probability", "logit", "raw"])
    @pytest.mark.parametrize("favourable", [1, 0])
    def test_rates_over_all_cuts(self, score_type, favourable):
        on_scale = {"probability": PREDS.astype(float), "logit": PREDS.astype(float), "raw": 40.0 * PREDS}[score_type]
        scores = np.log(on_scale / (1 - on_scale)) if score_type == "logit" else on_scale
        options = {"score_type": score_type, "favorable_outcome": favourable, "sample_weight": REPEATS}
        report, rows = evaluate(scores, TARGET, SEX, **options), SEX == "F"
        axes = report.plot("threshold")[1]
        for line, label in zip(axes.lines[:2], (favourable, 1 - favourable), strict=True):
            for cut, rate in line.get_xydata()[1::20]:
                decisions = on_scale[rows] > cut
                assert rate == pytest.approx(
                    recall_score(TARGET[rows], decisions, pos_label=label, sample_weight=REPEATS[rows])
                )
        assert axes.lines[-1].get_xdata()[0] == report.metadata["threshold"]

    def test_a_lone_sample_never_gets_a_calibration_point(self):
        preds, target = [0.15] * 10 + [0.55] * 10 + [0.99] + [0.5] * 4, [0] * 10 + [1] * 11 + [0, 1] * 2
        report = evaluate(preds, target, ["a"] * 21 + ["b"] * 4, sample_weight=[1] * 20 + [30] + [1] * 4)
        figure, axes = report.plot("calibration")
        assert axes.lines[1].get_xydata() == pytest.approx(np.array([[0.15, 0], [(5.5 + 29.7) / 40, 1]]))
        assert len(axes.lines) == 2 and "b (too few to show, n=4)" in words(figure)

    def test_binned_scores_count_as_many_times_as_they_occurred(self):
        preds = ((PREDS * 8).astype(int) + 0.5) / 8
        metric = ClassificationFairness(num_groups=3, score_bins=4096, score_type="probability", metrics=["auc_gap"])
        metric.update(preds, TARGET, GROUP)
        curve = curves(metric.report().plot("roc")[1])[0]
        false, true, _ = roc_curve(TARGET[GROUP == 0], preds[GROUP == 0])
        assert curve[1:, 1] == pytest.approx(np.interp(curve[1:, 0], false, true))

    def test_counts_of_decisions_give_no_curve(self):
        metric = ClassificationFairness(num_groups=3, threshold=0.5, metrics=["accuracy_gap"])
        metric.update(PREDS, TARGET, GROUP)
        with pytest.raises(ValueError, match="only counts"):
            metric.report().plot("roc")


class TestDice:
    @pytest.mark.parametrize("repeats", [None, REPEATS])
    def test_boxes_are_numpy_s_quantiles(self, repeats):
        axes = evaluate_segmentation(dice=PREDS, groups=SEX, sample_weight=repeats).plot("dice")[1]
        whiskers, median = (np.array(lines.get_segments())[0, :, 0] for lines in axes.collections[:2])
        box = axes.containers[0][0]
        drawn = [whiskers[0], box.get_x(), median[0], box.get_x() + box.get_width(), whiskers[1]]
        scores = PREDS[SEX == "F"].repeat(1 if repeats is None else repeats[SEX == "F"])
        assert drawn == pytest.approx(
            np.quantile(scores, [0.05, 0.25, 0.5, 0.75, 0.95], method="averaged_inverted_cdf")
        )
        assert len(dots(axes)) == 2 and len(axes.lines) == 2  # the means and the pooled value: no outliers

    def test_any_measure_has_a_distribution(self):
        def median(axes):
            return axes.collections[1].get_segments()[0][0, 0]

        women, gappy = SEX == "F", np.where(REPEATS == 0, np.nan, PREDS)
        scores = evaluate_scores({"nsd": PREDS, "hd95": 30 * gappy}, SEX)
        assert median(scores.plot("dice", statistic="hd95")[1]) == pytest.approx(30 * np.nanmedian(gappy[women]))
        regression = evaluate_regression(PREDS, TARGET, SEX).plot("distribution", statistic="bias")[1]
        assert median(regression) == pytest.approx(np.median((PREDS - TARGET)[women]))
        masks = evaluate_segmentation(*label_maps(), [0, 1] * 3, num_classes=3, metrics=[Disparity("iou"), "dice_gap"])
        assert masks.plot("dice", statistic="iou")[1].get_title() == "Mean IoU and spread by group"

    def test_few_samples_show_no_extremes(self):
        axes = evaluate_segmentation(dice=PREDS[:13], groups=["a"] * 10 + ["b"] * 3).plot("dice")[1]
        assert len(axes.containers) == len(axes.collections) == 1  # one box with its median


class TestSize:
    @staticmethod
    def report(sizes, groups, **options):
        """Each prediction misses 2 voxels of a row of `sizes`."""
        row, sizes = np.arange(40), np.array(sizes)[:, None]
        return evaluate_segmentation((row < sizes - 2)[:, None], (row < sizes)[:, None], groups, **options)

    def test_a_measure_in_bins_of_the_true_volume(self):
        report = self.report(
            [4] * 10 + [32] * 20 + [8] * 3, ["a"] * 20 + ["b"] * 10 + ["c"] * 3, measures=["dice", "iou"]
        )
        figure, axes = report.plot("size")
        assert axes.lines[0].get_xydata() == pytest.approx(np.array([[4, 4 / 6], [32, 60 / 62]]))
        assert axes.lines[1].get_xydata() == pytest.approx(np.array([[32, 60 / 62]]))
        assert len(axes.lines) == 2 and "c (too few to show, n=3)" in words(figure)
        assert report.plot("size", statistic="iou")[1].lines[0].get_ydata() == pytest.approx([2 / 4, 30 / 32])

    def test_no_point_is_under_the_minimum_group_size(self):
        axes = self.report([4] * 10 + [16] * 10, ["a"] * 20, min_group_size=11).plot("size")[1]
        assert axes.lines[0].get_xydata() == pytest.approx(np.array([[8, (4 / 6 + 28 / 30) / 2]]))

    @pytest.mark.parametrize("sizes", [(12, 15), (4, 32), (3, 40)])
    def test_a_short_axis_has_two_labels_or_more(self, sizes):
        axes = self.report(np.repeat(sizes, 10), ["a"] * 20).plot("size")[1]
        low, high = axes.get_xlim()
        assert sum(low <= tick <= high for tick in axes.get_xticks()) >= 2

    def test_scores_have_no_volumes(self):
        with pytest.raises(ValueError, match="pass masks"):
            evaluate_segmentation(dice=PREDS, groups=SEX).plot("size")


class TestContrasts:
    def test_the_forest_plot_is_the_table(self, report):
        table = report.contrasts().xs(("site", "auc"), level=["attribute", "statistic"])
        for each in (report, reloaded(report)):
            axes = each.plot("contrasts", attribute="site", statistic="auc")[1]
            drawn = np.array(axes.collections[0].get_segments())[..., 0]
            assert drawn == pytest.approx(table[["low", "high"]].to_numpy())
            assert dots(axes).tolist() == table["difference"][table["adjusted_p"] < 0.05].tolist() != []
            assert "the other groups' mean" in axes.get_xlabel()
            assert (
                "the other groups pooled" in each.plot("contrasts", attribute="site", statistic="tpr")[1].get_xlabel()
            )

    def test_each_organ_has_a_panel(self):
        report = evaluate_segmentation(*label_maps(12), [0, 1] * 6, num_classes=3, privileged=0)
        assert [names(axes) for axes in report.plot("contrasts")[1]] == [["1"], ["1"]]

    def test_a_report_saved_without_them(self):
        with pytest.raises(ValueError, match="saved without its contrasts"):
            reloaded(evaluate(PREDS, TARGET, SEX), intervals=False).plot("contrasts")


class TestHeatmap:
    def test_with_and_without_the_cross(self, report):
        expected = np.array([[auc((sex == SEX) & (code == GROUP)) for code in range(3)] for sex in "FM"])
        crossed = reloaded(evaluate(PREDS, TARGET, {"site": GROUP, "sex": SEX}, intersectional=True))
        for each in (report, crossed):
            for pair, table in ((("sex", "site"), expected), (None, expected.T)):
                axes = each.plot("heatmap", attribute=pair)[1]
                assert axes.collections[0].get_array().data == pytest.approx(table)

    def test_small_and_absent_cells_have_no_colour(self):
        groups = {"a": [0, 0, 0, 1, 1], "b": [0, 0, 1, 1, 1]}
        report = evaluate_segmentation(dice=[0.2, 0.4, 0.123, 0.6, 0.8], groups=groups, min_group_size=2)
        axes = report.plot("heatmap")[1]
        assert [text.get_text() for text in axes.texts] == ["0.300\nn=2", "too few\nn=1", "n=0", "0.700\nn=2"]
        assert axes.collections[0].get_array().mask.tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize("kind", ["groups", "roc", "heatmap", "contrasts"])
def test_names_stay_text(kind):
    odd = np.array(["$x_1$", r"$\oops$", "_first", "two\nlines", "女性"])
    report = evaluate(PREDS, TARGET, {r"$\a$": odd[np.arange(1200) % 5], "sex": SEX}, metrics=["auc_gap"])
    figure, _ = report.plot(kind)
    figure.savefig(io.BytesIO(), format="png")  # bad mathematics would raise, and a missing glyph would warn
    shown = " ".join(words(figure))
    assert all(name in shown for name in ("$x_1$", "_first", r"two\nlines"))
    assert "女性" in shown or r"\u5973\u6027" in shown


def test_a_reloaded_report_plots_its_aggregates():
    report = evaluate(PREDS, TARGET, {"site": GROUP, "sex": SEX}, metrics=["auc_gap"])
    axes = reloaded(report, intervals=False).plot(attribute="sex")[1]
    assert dots(axes) == pytest.approx([auc(sex == SEX) for sex in "FM"]) and "no intervals" in axes.get_xlabel()
    assert len(reloaded(report).plot(attribute="sex")[1].collections[0].get_segments()) == 2
    for kind in ("roc", "calibration", "heatmap"):
        with pytest.raises(ValueError, match="needs the samples"):
            reloaded(report).plot(kind)


def test_figures_avoid_pyplot_work_in_threads_and_show_in_a_notebook(report):
    before = plt.get_fignums()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: report.plot(attribute="sex")._repr_png_(), range(2))
    assert first == second and first.startswith(b"\x89PNG") and plt.get_fignums() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "pie"}, "kind must be one of 'groups'"),
        ({"attribute": "age"}, "attribute must be one of 'site', 'sex'"),
        ({"statistic": "auc_gap"}, "statistic must be one of 'auc'"),
        ({"kind": "roc", "statistic": "tpr"}, "not for 'roc'"),
        ({"kind": "dice"}, "needs a segmentation report"),
        ({"kind": "heatmap", "attribute": "sex"}, "needs two attributes"),
        ({"class_name": "liver"}, "class_name must be"),
        ({"groups": ["F"]}, "Name the attribute"),
        ({"attribute": "sex", "groups": ["X"]}, "groups must be one of 'F', 'M'"),
        ({"max_groups": 1}, "max_groups"),
    ],
)
def test_wrong_arguments(report, arguments, message):
    with pytest.raises(ValueError, match=message):
        report.plot(**arguments)


def test_what_the_data_cannot_give():
    with pytest.raises(ValueError, match="no samples"):
        ClassificationFairness().report().plot()
    with pytest.raises(ValueError, match="no target"):
        evaluate(PREDS, groups=SEX).plot("roc")
    with pytest.raises(ValueError, match="holds decisions"):
        evaluate(PREDS > 0.5, TARGET, SEX).plot("calibration")
