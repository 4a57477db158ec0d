"""Options spelt out in the signature and docstring of each class and function that takes them."""

import inspect
import textwrap
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeVar, cast

from torchfair._eager import eager
from torchfair._keywords import DATA_KEYWORDS, METRIC_OPTIONS, Keyword
from torchfair._options import Settings

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def settings_of(task: type) -> type[Settings]:
    """A task declares the class of its options by annotating `settings`."""
    return inspect.get_annotations(task).get("settings", Settings)


def spelt_out(task: Any, uses: Collection[str] | None = None, **defaults: Any) -> Callable[[Function], Function]:
    """Show `**options` as keywords with types, defaults and descriptions, for `help()`, LightningCLI and the stubs.

    A constructor also gets the options of torchmetrics, and a function the keywords of the task's data.
    Such a function is kept out of `torch.compile`.

    Args:
        task: The class of the task.
        uses: What a single metric uses, which limits its options. None for a report.
        defaults: Those that differ from the declared ones.
    """
    options = {
        each.name: Keyword(each.metadata["description"], each.metadata["accepts"] or each.type, each.default)
        for each in settings_of(task).offered(uses)
    }
    data = {name: DATA_KEYWORDS[name] for name in task.arguments if name in DATA_KEYWORDS}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        is_constructor = function.__name__ == "__init__"
        keywords = options | (METRIC_OPTIONS if is_constructor else data)
        *parameters, _ = signature.parameters.values()
        parameters += [
            _parameter(name, defaults.get(name, keyword.default), keyword.accepts)
            for name, keyword in keywords.items()
            if name not in signature.parameters and name != "groups"
        ]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = [_entry(each.name, keywords[each.name].description) for each in parameters if each.name in keywords]
        function.__doc__ = _with_args(inspect.cleandoc(function.__doc__ or "Every option is a keyword."), entries)
        return function if is_constructor else cast(Function, eager(function))

    return decorate


def give_constructor(cls: Any, spell_out: Callable[[Any], Any], *arguments: Any) -> None:
    """An `__init__` that passes `arguments` and its options on. A class needs its own, to carry its own signature."""

    def __init__(self: Any, **options: Any) -> None:
        super(cls, self).__init__(*arguments, **options)

    __init__.__qualname__ = f"{cls.__qualname__}.__init__"
    cls.__init__ = spell_out(__init__)


def _parameter(name: str, default: Any, accepts: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=accepts)


@cache
def _entry(name: str, description: str) -> str:
    return textwrap.fill(f"{name}: {description}", 112, initial_indent="    ", subsequent_indent="        ")


def _with_args(docstring: str, entries: list[str]) -> str:
    """They come before any example."""
    text, prompt, example = docstring.partition(">>>")
    return "\n\n".join(filter(None, [text.strip(), "\n".join(["Args:", *entries]), prompt + example]))
