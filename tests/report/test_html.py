"""The HTML page and the Markdown of a report."""

import html
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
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
    def pictures(self):
        return [attributes["aria-label"] for tag, attributes, _ in self.elements if tag == "svg"]


def reloaded(report):
    return FairnessReport.from_json(report.to_json())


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


class TestFinding:
    def test_who_by_how_much_and_whether_by_chance(self):
        preds, sex = decisions(("F", 1000, 300), ("M", 1000, 600))
        page = Page(evaluate(preds, groups={"sex": sex}).to_html())
        claim = 'the rate of positive decisions is lower for "F" than for "M"'
        assert page.texts("strong")[0] == f"By sex, {claim}, by more than chance."
        assert page.texts("h3") == [f"T{claim[1:]}"]
        sentence = '0.300 lower for "F" (0.300, 300 of 1,000) than for "M" (0.600, 600 of 1,000)'
        assert sentence in page.texts("section")[0]
        assert page.texts("h2") == ["By sex", "What was left out", "Methods", "Definitions"]

    def test_one_small_p_value_among_several_attributes_is_not_oversold(self):
        # 42% against 58% of 100 each: z = 2.26, so p is about 0.024 alone and over 0.05 among four.
        preds, sex = decisions(("F", 100, 42), ("M", 100, 58))
        assert "more than chance" in Page(evaluate(preds, groups={"sex": sex}).to_html()).texts("p")[0]
        noise = {name: np.arange(200) % 2 for name in "abc"}
        page = Page(evaluate(preds, groups={"sex": sex, **noise}).to_html())
        assert page.texts("strong")[0] == "By sex, a, b and c, no difference between groups was found."
        assert "more than chance" not in page.text

    def test_equal_aucs_do_not_hide_unequal_decisions(self):
        data = real_data("compas.csv").query("race in ['African-American', 'Caucasian']")
        report = evaluate(data["decile_score"] / 10, data["two_year_recid"], data[["race"]], threshold=0.45)
        page = Page(report.to_html())
        assert 'specificity is lower for "African-American" than for "Caucasian"' in page.texts("strong")[0]
        # ProPublica's 44.85% and 23.45%, from 990 true negatives of 1,795, and 505 true positives of 966.
        assert "false positive rate is 0.448 against 0.235" in page.text
        marked = [" ".join(words) for _, attributes, words in page.elements if attributes.get("class") == "tf-marked"]
        assert len(marked) == 4 and marked[0].endswith("990 of 1,795") and marked[1].endswith("505 of 966")

    def test_a_clinician_s_words(self, odd_page):
        assert {"Cases", "Prevalence", "Sensitivity", "Specificity", "PPV", "NPV"} <= set(Page(odd_page).texts("th"))
        assert "favour" not in odd_page
        assert "Rate of favourable decisions" in evaluate(PREDS, groups=GROUP, favorable_outcome=0).to_html()

    def test_the_same_decision_for_all_is_not_called_fair(self):
        page = Page(evaluate([1] * 40, groups=[0, 1] * 20).to_html())
        assert "not evidence of fairness" in page.texts("p")[0] and "within" not in page.texts("span")

    def test_a_small_group_shows_only_its_size(self):
        report = evaluate_segmentation(dice=[0.8] * 5 + [0.9] * 5 + [0.123], groups=[*"aaaaabbbbbc"], min_group_size=2)
        document = report.to_html()
        assert "0.123" not in Page(document).text + report.to_markdown()
        assert "c fewer than min_group_size=2 samples 1 -" in Page(document).texts("tr")
        assert 'Not tested: the mean Dice of "c"' in Page(document).texts("section")[0]

    def test_bands_and_confidence(self):
        report = evaluate_segmentation(dice=PREDS / 2 + GROUP / 5, groups=GROUP)
        page = Page(report.to_html(bands={"dice_gap": 0.01}, confidence=0.9))
        assert "Outside the band: Dice gap." in page.text and "90% interval" in page.text
        assert "95% interval" not in page.text


class TestDefinitions:
    def test_they_are_those_of_what_is_shown(self):
        def top(preds, target):
            return preds.max()

        report = evaluate(PREDS, TARGET, GROUP, metrics=["accuracy_gap", Disparity(top, "ratio")])
        page = Page(reloaded(report).to_html())
        assert page.texts("dt") == [
            "n",
            "Cases",
            "Prevalence",
            "Accuracy",
            "Top",
            "Accuracy gap",
            "Top ratio",
            "Band and check",
        ]
        assert "over the highest group's" in page.texts("dd")[6]

    def test_every_statistic_and_metric_has_one(self):
        assert all(statistic.description != Statistic.description for statistic in STATISTICS.values())
        meanings = [meaning(definition, False, {}) for definition in DEFINITIONS.values()]
        assert len(set(meanings)) == len(meanings)


class TestKindsOfReport:
    def test_empty(self):
        report = ClassificationFairness().report()
        assert "there are no samples" in Page(report.to_html()).text and "no samples" in report.to_markdown()

    @pytest.mark.parametrize("groups", [["a"] * 6, [None] * 6])
    def test_nothing_to_compare(self, groups):
        report = evaluate(PREDS[:6], TARGET[:6], groups, metrics=["auc_gap"])
        assert Page(report.to_html()).texts("p")[0] == "By group, no difference could be tested."

    def test_only_a_pooled_column(self):
        page = Page(evaluate(PREDS, TARGET, GROUP, metrics=["accuracy"]).to_html())
        assert page.pictures == ["Accuracy by group"] and "Fairness metrics" not in page.text

    def test_several_labels(self):
        preds, target = np.column_stack([PREDS, PREDS[::-1]]), np.column_stack([TARGET, TARGET[::-1]])
        options = {"num_labels": 2, "class_names": ["a", SCRIPT], "average": None, "metrics": ["auc_gap"]}
        page = Page(evaluate(preds, target, GROUP, **options).to_html())
        assert page.pictures[0] == "a: AUC by group" and page.pictures[2] == "a: ROC curves by group"
        assert "Each metric is the worst of 2 labels' values" in page.text and SCRIPT in page.texts("th")

    def test_organs(self):
        report = evaluate_segmentation(*label_maps(12), [0, 1] * 6, num_classes=3, class_names=["liver", "lung"])
        page = Page(report.to_html())
        assert {"Mean Dice by group", "liver: Mean Dice by group", "lung: Mean Dice by group"} < set(page.pictures)
        assert {"liver", "lung", "Empty masks"} <= set(page.texts("th"))

    def test_a_regression_in_a_small_unit(self):
        error = 1e-5 * (PREDS - 0.5) * (1 + (GROUP == 2))
        page = Page(evaluate_regression(error, np.zeros(600), GROUP).to_html())
        assert 'error is higher for "2" than for the other groups' in page.texts("strong")[0]
        assert {"Bias by group", "Mean absolute error and spread by group"} < set(page.pictures)
        assert f"{np.abs(error[GROUP == 2]).mean():.7f}" in page.texts("table")[0]

    def test_a_pooled_bias_of_nearly_0_does_not_set_the_digits(self):
        error = PREDS.astype(float) - PREDS.astype(float).mean() + 1e-9
        table = Page(reloaded(evaluate_regression(error, np.zeros(600), GROUP)).to_html()).texts("table")[0]
        assert not re.search(r"\.\d{5}", table)

    def test_scores_keep_their_names_as_text(self):
        report = evaluate_scores({SCRIPT: PREDS + GROUP}, GROUP, higher_is_better=False)
        page = Page(report.to_html())
        assert f'the mean {SCRIPT} is higher for "2"' in page.texts("strong")[0] and not page.texts("script")
        assert "<script>" not in report.to_markdown()

    def test_reloaded_with_and_without_intervals(self):
        report = evaluate(PREDS, TARGET, GROUP, metrics=["auc_gap"])
        without = Page(reloaded(report).to_html())
        assert "no difference between groups was tested" in without.texts("p")[0] and without.pictures == [
            "AUC by group"
        ]
        live = Page(report.to_html())
        saved = Page(reloaded(report).to_html())
        assert saved.texts("table") == live.texts("table") and saved.texts("section")[0] == live.texts("section")[0]

    def test_hundreds_of_groups(self):
        report = evaluate_segmentation(
            dice=np.arange(300) / 300, groups=[f"g{index}" for index in range(300)], min_group_size=1
        )
        page = Page(reloaded(report).to_html())
        assert {"g0", "g299"} <= set(page.texts("th")) and "100 of 300 groups" in page.texts("caption")[0]


def test_names_stay_text_and_nothing_is_fetched(odd_page):
    page = Page(odd_page)
    assert not {"script", "img", "link", "iframe"} & {tag for tag, _, _ in page.elements}
    assert set(ODD_NAMES) <= set(page.texts("th")) and "$x_1$ {{ 7*7 }}" in page.texts("text")
    assert not re.search(r'https?:|@import|url\((?!#)|href="(?!#)|patient', odd_page)
    ids = [attributes["id"] for _, attributes, _ in page.elements if "id" in attributes]
    assert len(ids) == len(set(ids))


def test_the_same_data_give_the_same_bytes(tmp_path):
    order = np.random.default_rng(0).permutation(600)
    document = evaluate(PREDS, TARGET, GROUP, metrics=["auc_gap", "ece_gap"]).to_html(tmp_path / "new" / "report.html")
    assert evaluate(PREDS[order], TARGET[order], GROUP[order], metrics=["auc_gap", "ece_gap"]).to_html() == document
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [document.encode()]


def test_a_picture_does_not_depend_on_those_before_it():
    def pictures(groups):
        drawn = re.findall(r"<svg.*?</svg>", evaluate(PREDS, TARGET, groups).to_html(), re.DOTALL)
        return [re.sub(r"\b[mp][0-9a-f]{10}\b", "id", picture) for picture in drawn]

    alone = pictures({"site": GROUP})
    others = {"nobody": [None] * 600, "odd": np.array(ODD_NAMES)[np.arange(600) % 4]}
    assert len(alone) == 5 and pictures(others | {"site": GROUP})[-5:] == alone


def test_a_notebook_gets_the_same_report_and_no_global_styles():
    report = evaluate(PREDS, groups=GROUP)
    fragment = Page(report._repr_html_())
    assert fragment.text == Page(report.to_html()).text and not fragment.texts("body")
    rules = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", fragment.texts("style")[0])
    selectors = [each.strip() for found in re.findall(r"([^{}]+)\{", rules) for each in found.split(",")]
    assert selectors and all(selector.startswith(".torchfair-report") for selector in selectors)


def test_without_matplotlib():
    program = """
import sys, torchfair.functional
assert not {"jinja2", "pandas", "torchfair._report.plots.figures"} & set(sys.modules)
sys.modules["matplotlib"] = None  # how Python marks a module as not importable
report = torchfair.evaluate_segmentation(dice=[0.5, 0.6, 0.8, 0.9], groups=list("aabb"))
page = report.to_html()
assert "<svg" not in page and "no pictures" in page and "0.550" in page
report.plot()
"""
    with pytest.raises(AssertionError, match=r'ImportError: .* plot extra .*pip install "\.\[plot\]"'):
        run_python("-c", program)


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH")
def test_in_a_browser_at_phone_and_laptop_width(odd_page, tmp_path):
    # The page runs no script, so the measuring is done from a page around it.
    frames = "".join(f'<iframe width="{width}" srcdoc="{html.escape(odd_page)}"></iframe>' for width in (375, 1280))
    measure = """<script>onload = () => {
        document.body.textContent = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => [
            page.documentElement.scrollWidth <= page.documentElement.clientWidth,
            [...page.querySelectorAll("svg")].filter(picture => picture.getBoundingClientRect().width > 300).length,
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
    assert Page(shown).texts("body") == ["true 5 0; true 5 0"]


class TestMarkdown:
    def test_by_hand(self):
        report = evaluate_segmentation(dice=[0.5, 0.7, 0.9, 0.1], groups=["a", "a", "b", None], metrics=["dice_gap"])
        assert report.to_markdown().split("\n\n") == [
            "## Fairness report: segmentation, 4 samples",
            "| metric | group |\n| :-- | --: |\n| n | 3 |\n| n_groups | 2 |\n| dice_gap | 0.300 |",
            "### By group",
            "| group | n | mean_dice | n_empty | skipped |\n| :-- | --: | --: | --: | --: |\n"
            "| a | 2 | 0.600 | - |  |\n| b | 1 | 0.900 | - |  |",
            "### Warnings",
            "- group: left out 1 sample with a missing value.\n",
        ]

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
        for place in (f"| metric | {shown} |", f"### By {shown}\n", f"\n| {shown} | 1 | 0.500", f"\n- {shown}: left"):
            assert place in document
