"""Each named metric as a function of all the data. An undefined result raises, unless `undefined="nan"`."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from torch import Tensor

from torchfair._data.host import as_tensor
from torchfair._errors import listed
from torchfair._keywords import Data
from torchfair._metrics import named
from torchfair._metrics.single import SingleMetric
from torchfair._signatures import spelt_out
from torchfair._stats.evaluation import measure
from torchfair._tasks.catalog import split_keywords, task_for, task_type, uses_of


def _function(metric: type[SingleMetric]) -> Callable[..., Tensor]:
    definition, defaults = metric.definition, {"undefined": "raise"}
    # Checking the defaults again would be a fifth of a small call. A task holds no samples.
    with_defaults = cache(partial(task_for, definition, defaults))
    names = task_type(definition).positional()

    def function(*arguments: Data, **keywords: Any) -> Tensor:
        if len(arguments) > len(names):
            raise TypeError(f"{definition.name} takes {listed(names)} by position, and the rest by keyword.")
        data, options = split_keywords(dict(zip(names, arguments, strict=False)), keywords)
        task = task_for(definition, defaults | options) if options else with_defaults()
        batch = task.read_all(dict.fromkeys(names) | data)
        return as_tensor(measure(task.metric or definition, task.evaluate(batch)).value, batch.device)

    signature = inspect.signature(function)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind, default=None, annotation=Data) for name in names]
    function.__signature__ = signature.replace(parameters=[*parameters, signature.parameters["keywords"]])  # type: ignore[attr-defined]
    meaning = inspect.cleandoc(metric.__doc__ or "").partition("\n\n")[0]
    function.__doc__ = f"{meaning}\n\nThis is `{metric.__name__}` on all the data at once."
    function.__name__ = function.__qualname__ = definition.name
    function.__module__ = "torchfair.functional"
    return spelt_out(task_type(definition), uses_of(definition), **defaults)(function)


FUNCTIONS = {each.definition.name: _function(each) for each in vars(named).values() if hasattr(each, "definition")}
