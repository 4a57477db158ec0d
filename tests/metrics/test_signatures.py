"""`help()` and LightningCLI show each option with its default."""

import inspect
import pydoc
import re

import pytest
from jsonargparse import ArgumentParser
from stubs import STUBS, stub
from support import scored

import torchfair
from torchfair import functional as F

PUBLIC = {name: getattr(module, name) for module in (torchfair, F) for name in module.__all__}
WITHOUT_OPTIONS = ("Disparity", "combine", "compare", "find_proxies")
WITH_OPTIONS = [
    name
    for name, public in PUBLIC.items()
    if (inspect.isfunction(public) or hasattr(public, "update")) and name not in WITHOUT_OPTIONS
]


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_every_option_is_spelt_out_and_described(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters)
    shown = pydoc.render_doc(PUBLIC[name], renderer=pydoc.plaintext)
    options = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    assert "undefined" in options
    assert [option for option in options if not re.search(rf"\n[ |]+{option}: \S", shown)] == []


def test_the_defaults_that_are_shown_are_the_real_ones():
    shown = inspect.signature(torchfair.ECEGap).parameters
    assert (shown["num_bins"].default, shown["binning"].default, shown["undefined"].default) == (10, "range", "nan")
    assert inspect.signature(F.auc_gap).parameters["undefined"].default == "raise"
    for kind in (torchfair.AccuracyGap, torchfair.DiceGap, torchfair.ScoreGap):
        metric = kind(**{name: each.default for name, each in inspect.signature(kind).parameters.items()})
        assert metric.options == {}
        assert (metric.sync_on_compute, metric.compute_with_cache, metric.compute_on_cpu) == (True, True, False)


@pytest.mark.parametrize("path", STUBS, ids=["torchfair", "functional"])
def test_editors_see_today_s_options(path):
    assert path.read_text() == stub(STUBS[path]), "An option or a public name has changed. Run `make stubs`."


def test_a_command_line_shows_and_takes_them():
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(torchfair.EqualOpportunityDifference, "metric")
    words = " ".join(parser.format_help().split())
    assert "Rates and counts then call it positive. (type: int, default: 1)" in words
    config = parser.parse_string("metric: {threshold: {sensitivity: 0.9}, group_names: [a, b, c], missing: ['?']}")
    metric = parser.instantiate(config).metric
    assert metric(*scored()) == F.equal_opportunity_difference(*scored(), threshold={"sensitivity": 0.9})
