"""The HTML page and the Markdown of a report."""

import html
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from statsmodels.api import Logit, add_constant
from statsmodels.stats.proportion import proportion_confint
from support import label_maps, real_data, run_python, scored

from torchfair import (
    ClassificationFairness,
    Disparity,
    FairnessReport,
    Statistic,
    evaluate,
    evaluate_regression,
    evaluate_scores,
    evaluate_segmentation,
)
from torchfair._report.glossary import meaning
from torchfair._report.html.axis import Scale
from torchfair._tasks.catalog import DEFINITIONS, STATISTICS

pytestmark = pytest.mark.filterwarnings("error")

PREDS, TARGET, GROUP = (column.numpy() for column in scored(600))
SCRIPT = "<script>document.title='ran'</script>"
ODD_NAMES = [SCRIPT, '"><img src=x>', "$x_1$ {{ 7*7 }}", "女性"]


class Page(HTMLParser):
    """Each element's tag, attributes and text."""

    def __init__(self, document):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(document)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes), []))
        if tag != "meta":
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        for _, _, pieces in self._open:
            pieces.append(data)

    def texts(self, tag):
        return [" ".join(" ".join(pieces).split()) for name, _, pieces in self.elements if name == tag]

    @property
    def text(self):
        return self.texts("article")[0]

    @property
    def charts(self):
        return self.texts("figcaption")

    @property
    def first_screen(self):
        return self.text.partition(self.texts("details")[0])[0]

    def fold(self, title):
        return next(words for words in self.texts("details") if words.startswith(title))

    def of_class(self, name):
        found = [pieces for _, attributes, pieces in self.elements if name in attributes.get("class", "").split()]
        return [" ".join(" ".join(pieces).split()) for pieces in found]


def reloaded(report, **options):
    return FairnessReport.from_json(report.to_json(**options))


def decisions(*groups):
    """Decisions and groups from (name, size, number of positive decisions)."""
    return (
        [int(index < positives) for _, size, positives in groups for index in range(size)],
        [name for name, size, _ in groups for _ in range(size)],
    )


@pytest.fixture(scope="module")
def odd_report():
    groups = {SCRIPT: np.array(ODD_NAMES)[np.arange(600) % 4]}
    ids = [f"patient-{index}" for index in range(600)]
    return evaluate(PREDS, TARGET, groups, sample_ids=ids, subject_ids=ids)


@pytest.fixture(scope="module")
def odd_page(odd_report):
    return odd_report.to_html()


class TestFirstScreen:
    def test_it_is_the_summary_and_one_forest_plot(self):
        data = real_data("compas.csv")
        groups = data[["race", "sex", "age_cat"]]
        report = evaluate(data["decile_score"] / 10, data["two_year_recid"], groups, threshold=0.45)
        page = Page(report.to_html(title="COMPAS <2016>"))
        assert page.texts("h1") == page.texts("title") == ["COMPAS <2016>"]
        overall, *lines = report.explain().split("\n\n")[0].splitlines()
        assert page.texts("p")[0] == overall
        assert page.texts("dd")[:3] == [line.partition(":")[2].strip() for line in lines]
        assert len(page.of_class("tf-forest")) == 1 and len(page.first_screen.split()) < 350
        assert not any("open" in attributes for tag, attributes, _ in page.elements if tag == "details")
        # ProPublica's 44.85% false positives for African-Americans, and 47.72% false negatives for Caucasians.
        assert {"0.552", "0.523"} <= set(page.of_class("tf-found"))

    def test_a_dot_and_its_bar_are_where_the_axis_says(self):
        preds, sex = decisions(("F", 1000, 300), ("M", 1000, 600))
        page = Page(evaluate(preds, groups={"sex": sex}).to_html())
        ticks = {float(words[0]): float(at["x"][:-1]) for tag, at, words in page.elements if tag == "text"}
        scale = np.polynomial.Polynomial.fit(list(ticks.values()), list(ticks), 1)
        dots = [scale(float(at["cx"][:-1])) for tag, at, _ in page.elements if tag == "circle"]
        bars = [[scale(float(at[end][:-1])) for end in ("x1", "x2")] for _, at, _ in page.elements if "y1" in at]
        assert dots == pytest.approx([0.45, 0.3, 0.6], abs=0.001)
        assert bars[1] == pytest.approx(proportion_confint(300, 1000, method="beta"), abs=0.001)

    def test_one_small_p_value_among_several_attributes_is_not_oversold(self):
        # 42% against 58% of 100 each: z = 2.26, so p is about 0.024 alone and over 0.05 among four.
        preds, sex = decisions(("F", 100, 42), ("M", 100, 58))
        assert "more than chance" in Page(evaluate(preds, groups={"sex": sex}).to_html()).first_screen
        noise = {name: np.arange(200) % 2 for name in "abc"}
        page = Page(evaluate(preds, groups={"sex": sex, **noise}).to_html())
        assert "more than chance" not in page.text and not page.of_class("tf-found")

    def test_the_same_decision_for_all_is_not_called_fair(self):
        page = Page(evaluate([1] * 40, groups=[0, 1] * 20).to_html())
        assert "not evidence of fairness" in page.text and "0 of 2 checks pass" in page.fold("Checks")
        assert "Read the warning" in page.first_screen


class TestFolds:
    def test_two_groups_are_compared_once(self):
        preds, sex = decisions(("F", 1000, 300), ("M", 1000, 600))
        differences = Page(evaluate(preds, groups={"sex": sex}).to_html()).fold("Differences")
        assert "F minus M -0.300" in differences and "minus F" not in differences

    def test_a_clinician_s_words(self, odd_page):
        assert {"Cases/n", "Sensitivity", "Specificity", "PPV", "NPV"} <= set(Page(odd_page).texts("th"))
        assert "favour" not in odd_page
        assert "favourable decisions" in evaluate(PREDS, groups=GROUP, favorable_outcome=0).to_html()

    def test_the_calibration_slope_is_statsmodels(self):
        logits = np.log(PREDS / (1 - PREDS))[GROUP == 2].astype(float)
        slope = Logit(TARGET[GROUP == 2], add_constant(logits)).fit(disp=0).params[1]
        page = Page(evaluate(PREDS, TARGET, GROUP).to_html())
        assert re.search(rf" {slope:.2f} \S+ to \S+ A calibrated model has", page.fold("Calibration"))

    def test_a_small_group_shows_only_its_size(self):
        report = evaluate_segmentation(dice=[0.8] * 5 + [0.9] * 5 + [0.123], groups=[*"aaaaabbbbbc"], min_group_size=2)
        document = report.to_html()
        assert "0.123" not in document + report.to_markdown()
        assert {"c 1 too few to show", "c 1 -"} <= set(Page(document).texts("tr"))

    def test_bands_and_confidence(self):
        report = evaluate_segmentation(dice=PREDS / 2 + GROUP / 5, groups=GROUP)
        page = Page(report.to_html(bands={"dice_gap": 0.01}, confidence=0.9))
        assert "-0.01 to 0.01 outside" in page.fold("Checks") and "90% interval" in page.text
        assert "95% interval" not in page.text

    def test_a_case_mix(self):
        report = evaluate(PREDS, TARGET, {"site": GROUP, "sex": np.arange(600) % 2})
        row = report.contrasts(adjust_for="sex").loc["site", "2", "auc"]
        page = Page(report.to_html(adjust_for="sex"))
        assert "Standardised for sex" in page.texts("caption") and "was standardised for sex" in page.text
        assert f"{row.difference:.3f} {row.low:.3f} to {row.high:.3f}" in page.fold("Differences")

    def test_every_statistic_and_metric_has_a_definition(self):
        assert all(statistic.description != Statistic.description for statistic in STATISTICS.values())
        meanings = [meaning(definition, False, {}) for definition in DEFINITIONS.values()]
        assert len(set(meanings)) == len(meanings)

    def test_the_definitions_are_those_of_what_is_shown(self):
        report = evaluate(PREDS, TARGET, GROUP, metrics=["accuracy_gap", Disparity("ppv", "ratio")])
        page = Page(reloaded(report).to_html())
        assert page.texts("dt") == ["group", "Accuracy", "PPV"]
        assert "PPV ratio The lowest group's PPV over the highest group's" in page.fold("Fairness metrics")


class TestKindsOfReport:
    def test_empty(self):
        report = ClassificationFairness().report()
        assert "there are no samples" in Page(report.to_html()).text and "no samples" in report.to_markdown()

    @pytest.mark.parametrize("groups", [["a"] * 6, [None] * 6])
    def test_nothing_to_compare(self, groups):
        report = evaluate(PREDS[:6], TARGET[:6], groups, metrics=["auc_gap"])
        assert Page(report.to_html()).texts("dd")[0].startswith("not tested")

    def test_only_a_pooled_column(self):
        page = Page(evaluate(PREDS, TARGET, GROUP, metrics=["accuracy"]).to_html())
        assert "Accuracy" in page.of_class("tf-forest")[0] and "Fairness metrics" not in page.text

    def test_of_many_labels_those_with_findings_are_shown(self):
        preds, target = np.tile(PREDS[:, None], 32), np.tile(TARGET[:, None], 32)
        sex = np.arange(600) % 2
        preds[sex == 0, -1] = 1 - preds[sex == 0, -1]
        names = [*map(str, range(31)), SCRIPT]
        page = Page(evaluate(preds, target, sex, num_labels=32, class_names=names, threshold=0.5).to_html())
        assert page.charts == [f"{SCRIPT}: ROC curves by group", f"{SCRIPT}: Calibration by group"]
        assert all(SCRIPT in page.fold(title) for title in ("By label", "Each group", "Calibration"))
        assert "30 of 32 labels" in page.fold("By label") and "6 of 32 labels" in page.fold("Calibration")

    def test_organs_have_a_heat_map(self):
        dice = np.array([0.9, 0.7]) + np.array([-0.01, 0.01] * 20)[:, None]
        dice[20:, 1] -= 0.2
        report = evaluate_segmentation(dice=dice, groups=["F"] * 20 + ["M"] * 20, class_names=["liver", "lung"])
        for page in (Page(report.to_html()), Page(reloaded(report).to_html())):
            assert page.of_class("tf-heat")[0].endswith("liver 0.900 0.900 0.900 lung 0.600 0.700 0.500")
            found = [at["style"] for _, at, words in page.elements if words == ["0.500"] and "class" in at]
            assert found == ["background: rgb(230 120 40 / 53%)"]  # 0.1 / 0.6 of 0.25, times 0.8

    def test_a_task_brings_its_own_plot(self):
        report = evaluate_segmentation(*label_maps(24), [0, 1] * 12, num_classes=3, class_names=["liver", "lung"])
        (chart,) = Page(report.to_html()).charts
        assert chart.endswith("Mean Dice against size by group")

    def test_a_regression_in_a_small_unit(self):
        error = 1e-5 * (PREDS - 0.5) * (1 + (GROUP == 2))
        page = Page(evaluate_regression(error, np.zeros(600), GROUP).to_html())
        assert f"{np.abs(error[GROUP == 2]).mean():.7f}" in page.of_class("tf-found")

    def test_a_pooled_bias_of_nearly_0_does_not_set_the_digits(self):
        error = PREDS.astype(float) - PREDS.astype(float).mean() + 1e-9
        table = Page(reloaded(evaluate_regression(error, np.zeros(600), GROUP)).to_html()).texts("table")[0]
        assert not re.search(r"\.\d{5}", table)

    def test_scores_keep_their_names_as_text(self):
        report = evaluate_scores({SCRIPT: PREDS + GROUP}, GROUP, higher_is_better=False)
        page = Page(report.to_html())
        assert SCRIPT in page.texts("dd")[0] and not page.texts("script")
        assert "<script>" not in report.to_markdown()

    def test_reloaded_with_and_without_intervals(self):
        report = evaluate(PREDS, TARGET, GROUP)
        live, saved = Page(report.to_html()), Page(reloaded(report).to_html())
        assert saved.texts("table") == live.texts("table") and saved.first_screen == live.first_screen
        without = Page(reloaded(report, intervals=False).to_html())
        assert "not tested" in without.first_screen and "intervals" not in without.of_class("tf-note")[0]

    def test_hundreds_of_groups(self):
        report = evaluate_segmentation(
            dice=np.arange(300) / 300, groups=[f"g{index}" for index in range(300)], min_group_size=1
        )
        page = Page(reloaded(report).to_html())
        assert all(words in page.of_class("tf-forest")[0] for words in ("12 of 300 groups", "g0 ", "g299 "))
        assert "100 of 300 groups" in page.fold("Each group")


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("ends", [(4, 32), (4, 4), (0.001, 0.002), (1, 11), (3, 1e9), (1e6, 1e6 + 1)])
def test_an_axis_has_ticks_where_their_numbers_lie(ends, is_log):
    axis = Scale.around(ends, is_log)
    ticks = axis.ticks(6)
    assert ticks and all(0 < place == axis.at(float(label.replace(",", ""))) < 100 for label, place in ticks.items())


def test_names_stay_text_and_nothing_is_fetched(odd_page):
    page = Page(odd_page)
    assert not {"script", "img", "link", "iframe"} & {tag for tag, _, _ in page.elements}
    assert set(ODD_NAMES) <= set(page.texts("th")) and "$x_1$ {{ 7*7 }}" in page.texts("figure")[0]
    assert not re.search(r'https?:|@import|url\((?!#)|href="(?!#)|patient', odd_page)


def test_the_same_data_give_the_same_bytes(tmp_path):
    order = np.random.default_rng(0).permutation(600)
    document = evaluate(PREDS, TARGET, GROUP, metrics=["auc_gap", "ece_gap"]).to_html(tmp_path / "new" / "report.html")
    assert evaluate(PREDS[order], TARGET[order], GROUP[order], metrics=["auc_gap", "ece_gap"]).to_html() == document
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [document.encode()]


def test_a_notebook_gets_the_same_report_and_no_global_styles():
    report = evaluate(PREDS, groups=GROUP)
    fragment = Page(report._repr_html_())
    assert fragment.text == Page(report.to_html()).text and not fragment.texts("body")
    rules = re.sub(r"/\*.*?\*/|@(?:media|container)[^{]*\{", "", fragment.texts("style")[0])
    selectors = [each.strip() for found in re.findall(r"([^{}]+)\{", rules) for each in found.split(",")]
    assert selectors and all(selector.startswith(".torchfair") for selector in selectors)


def test_without_matplotlib():
    program = """
import sys, torchfair.functional
assert not {"pandas", "torchfair._report.plots.figures"} & set(sys.modules)
sys.modules["matplotlib"] = None  # how Python marks a module as not importable
report = torchfair.evaluate_segmentation(dice=[0.5, 0.6, 0.8, 0.9], groups=list("aabb"))
page = report.to_html()
assert "<circle" in page and "0.550" in page
report.plot()
"""
    with pytest.raises(AssertionError, match=r'ImportError: .* plot extra .*pip install "\.\[plot\]"'):
        run_python("-c", program)


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH")
def test_in_a_browser_at_phone_and_laptop_width(odd_page, tmp_path):
    # The page runs no script, so the measuring is done from a page around it.
    unfolded = html.escape(odd_page.replace("<details>", "<details open>"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{unfolded}"></iframe>' for width in (375, 1280))
    measure = """<script>onload = () => {
        document.body.textContent = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => [
            page.documentElement.scrollWidth <= page.documentElement.clientWidth,
            [...page.querySelectorAll("figure > svg")].filter(svg => svg.getBoundingClientRect().width > 280).length,
            page.scripts.length + page.images.length,
        ].join(" ")).join("; ")
    }</script>"""
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{frames}{measure}', encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", "--dump-dom"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert Page(shown).texts("body") == ["true 2 0; true 2 0"]


class TestMarkdown:
    def test_a_model_card_has_the_summary_and_intervals(self):
        preds, sex = decisions(("F", 100, 30), ("M", 100, 60), (None, 2, 2))
        report = evaluate(preds, groups={"sex": sex})
        title, overall, lines, heading, table, *_, warnings = report.to_markdown().split("\n\n")
        summary = report.explain().splitlines()
        assert (title, overall, heading) == ("## Fairness report", summary[0], "### By sex")
        assert lines == summary[1].replace("sex:", "- **sex**:")
        low, high = proportion_confint(30, 100, method="beta")
        assert table.splitlines()[1:3] == ["| :-- | --: | --: |", f"| F | 100 | 0.300 ({low:.3f} to {high:.3f}) |"]
        assert "| (missing) | 2 | - |" in table and "left out 2 samples" in warnings

    @pytest.mark.parametrize(
        ("name", "shown"),
        [
            ("a|b", r"a\|b"),
            ("a\\|b", r"a\\\|b"),
            ("two\nlines", r"two\\nlines"),
            ("<b>&amp;", "&lt;b&gt;&amp;amp;"),
            ("*a* _b_ `c` ~d~", r"\*a\* \_b\_ \`c\` &#126;d&#126;"),
            ("![a](b)", r"!\[a\](b)"),
            ("$x_1$", "&#36;x_1&#36;"),
            ("# a", r"\# a"),
            ("- a", r"\- a"),
            ("1. a", r"1\. a"),
        ],
    )
    def test_names_stay_text(self, name, shown):
        document = evaluate_segmentation(dice=[0.5, 0.9, 0.1], groups={name: [name, "z", None]}).to_markdown()
        for place in (f"| Metric | {shown} |", f"- **{shown}**", f"\n| {shown} | 1 | 0.500", f"\n- {shown}: left"):
            assert place in document
