"""Options spelt out in the signature and docstring of each class and function that takes them.

Dozens of them take the same options. Each option's default and description stand once, in a `Settings` class, and
its type once, in `_keywords.py`, which is what type checkers read.
"""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, get_args

from torchfair._options import Settings

Function = TypeVar("Function", bound=Callable[..., Any])

_NOT_SETTINGS: dict[str, tuple[Any, str]] = {
    "groups": (None, "One attribute (a tensor, array, Series or list), or several (a dict or a DataFrame)."),
    "intersectional": (False, "Add a row for the combination of all attributes, or for each of [('sex', 'race')]."),
    "metrics": (None, "Limit the report, and its work, to these columns: names such as 'auc_gap', or `Disparity`s."),
    "sample_ids": (None, "An id for each sample. One that is seen twice counts once."),
    "subject_ids": (None, "The patient of each sample, so that intervals treat a patient's samples together."),
    "sample_weight": (None, "A non-negative weight for each sample."),
    "volume_ids": (None, "The volume of each slice or patch. Its pieces add up to one case."),
    "dice": (None, "Scores computed elsewhere, or a table of cases by classes, in place of masks. NaN is left out."),
    "spacing": (None, "A voxel's size along each spatial axis, or a row for each sample. By default the header's."),
    "compute_on_cpu": (False, "Keep the state on the host."),
    "compute_with_cache": (True, "Answer from the last result until the next `update` or `reset`."),
    "dist_sync_fn": (None, "A function that gathers a tensor from all ranks, in place of `torch.distributed`."),
    "dist_sync_on_step": (False, "Let `forward` give the value on the batches of all ranks."),
    "distributed_available_fn": (None, "A function that says whether there are other ranks."),
    "process_group": (None, "The ranks to sync with. By default all."),
    "sync_on_compute": (True, "Let `compute` use the samples of all ranks."),
}


def spelt_out(settings: type[Settings], **defaults: Any) -> Callable[[Function], Function]:
    """Show `**options: Unpack[...]` as keywords with defaults and Args, for `help()` and LightningCLI.

    `defaults` are those that differ from the ones in `settings`.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, options = signature.parameters.values()
        known = _described(settings)
        for name, kind in get_args(options.annotation)[0].__annotations__.items():
            default = defaults.get(name, known[name][0])
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = [_entry(each.name, known[each.name][1]) for each in parameters if each.name in known]
        function.__doc__ = _with_args(inspect.cleandoc(function.__doc__ or "Every option is a keyword."), entries)
        return function

    return decorate


def _described(settings: type[Settings]) -> dict[str, tuple[Any, str]]:
    """Each keyword's default and description."""
    return _NOT_SETTINGS | {
        each.name: (each.default, each.metadata.get("description", "")) for each in fields(settings)
    }


@cache
def _entry(name: str, description: str) -> str:
    return textwrap.fill(f"{name}: {description}", 112, initial_indent="    ", subsequent_indent="        ")


def _with_args(docstring: str, entries: list[str]) -> str:
    """They come before any example."""
    text, prompt, example = docstring.partition(">>>")
    return "\n\n".join(filter(None, [text.strip(), "\n".join(["Args:", *entries]), prompt + example]))
