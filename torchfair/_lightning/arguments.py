"""What a step returned -> the arguments of a metric's `update`."""

from collections.abc import Mapping
from typing import Any

from torchfair._metrics.reports import ReportMetric

_EXAMPLES = {
    "preds": '"preds": logits',
    "scores": '"scores": {"ssim": ssim}',
    "target": '"target": batch["label"]',
    "groups": '"groups": {"sex": batch["sex"]}',
}


def update_arguments(metric: ReportMetric, returned: Any, source: str) -> dict[str, Any]:
    """`source` names the function that returned it."""
    if not isinstance(returned, Mapping):
        raise _wrong_return(metric, source, type(returned).__name__)
    arguments = {name: returned[name] for name in metric.arguments if name in returned}
    if "preds" in arguments:
        arguments.pop("dice", None)  # a step's own Dice, returned for some other use
    # A misspelt "target" must not quietly turn the report into the one without labels.
    if not arguments.keys() >= _needed(metric, arguments):
        raise _wrong_return(metric, source, f"a dict with the keys {list(returned)}")
    return arguments


def _needed(metric: ReportMetric, arguments: Mapping[str, Any]) -> set[str]:
    if "dice" in arguments:
        return {"dice", "groups"}
    needed = _EXAMPLES.keys() & metric.arguments
    if not metric.uses_target:
        needed.discard("target")
    return needed


def _wrong_return(metric: ReportMetric, source: str, found: str) -> TypeError:
    example = ", ".join(_EXAMPLES[name] for name in metric.arguments if name in _EXAMPLES)
    keys = ", ".join(metric.arguments)
    if metric._may_choose_cut:
        keys += '; with no labels, return "target": None'
    return TypeError(
        f"FairnessCallback needs {source} to return a dict such as\n    return {{{example}}}\n"
        f"but it returned {found}. The keys are {keys}. "
        "To leave the step as it is, pass FairnessCallback(extract=f), where f(outputs, batch) gives the dict."
    )
