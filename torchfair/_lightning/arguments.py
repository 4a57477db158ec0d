"""What a step returned -> the arguments of a metric's `update`."""

from collections.abc import Mapping
from typing import Any

from torchfair._metrics.reports import ReportMetric

_EXAMPLES = {
    "preds": "logits",
    "scores": '{"ssim": ssim}',
    "target": 'batch["label"]',
    "groups": '{"sex": batch["sex"]}',
}


def update_arguments(metric: ReportMetric, returned: Any, source: str) -> dict[str, Any]:
    """`source` names the function that returned it."""
    if not isinstance(returned, Mapping):
        raise _wrong_return(metric, source, type(returned).__name__)
    arguments = {name: returned[name] for name in metric.arguments if name in returned}
    needed = set(metric._positional)
    if metric._positional[0] in arguments:  # so a "dice" is the step's own, returned for some other use
        arguments = {name: value for name, value in arguments.items() if name not in metric._finished_scores}
    elif arguments.keys() & metric._finished_scores:
        needed = {"groups"}
    # A misspelt "target" must not quietly turn the report into the one without labels.
    if not metric.uses_target:
        needed.discard("target")
    if not arguments.keys() >= needed:
        raise _wrong_return(metric, source, f"a dict with the keys {list(returned)}")
    return arguments


def _wrong_return(metric: ReportMetric, source: str, found: str) -> TypeError:
    example = ", ".join(f'"{name}": {_EXAMPLES.get(name, name)}' for name in metric._positional)
    keys = ", ".join(metric.arguments)
    if metric._may_choose_threshold:
        keys += '; with no labels, return "target": None'
    return TypeError(
        f"FairnessCallback needs {source} to return a dict such as\n    return {{{example}}}\n"
        f"but it returned {found}. The keys are {keys}. "
        "To leave the step as it is, pass FairnessCallback(extract=f), where f(outputs, batch) gives the dict."
    )
