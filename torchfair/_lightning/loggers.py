"""A report's table and figures, for the loggers that can hold them."""

from collections.abc import Callable, Mapping
from typing import Any

import lightning.pytorch.loggers as new
import numpy as np
import pytorch_lightning.loggers as old

from torchfair._report.report import FairnessReport


def holds_figures(logger: Any) -> bool:
    return _sender(logger) is not None


def send(
    logger: Any, key: str, step: int, report: FairnessReport, page: str, figures: Mapping[str, np.ndarray]
) -> None:
    """`figures` are RGB images, by a name that is safe in a key."""
    if sender := _sender(logger):
        sender(logger, key, step, report, page, figures)


def _sender(logger: Any) -> Callable[..., None] | None:
    senders = {"TensorBoardLogger": _to_tensorboard, "MLFlowLogger": _to_mlflow, "WandbLogger": _to_wandb}
    return next(
        (sender for name, sender in senders.items() if isinstance(logger, (getattr(new, name), getattr(old, name)))),
        None,
    )


def _to_tensorboard(
    logger: Any, key: str, step: int, report: FairnessReport, page: str, figures: Mapping[str, np.ndarray]
) -> None:
    logger.experiment.add_text(f"{key}/report", report.to_markdown(), step)
    for name, figure in figures.items():
        logger.experiment.add_image(f"{key}/{name}", figure, step, dataformats="HWC")


def _to_mlflow(
    logger: Any, key: str, step: int, report: FairnessReport, page: str, figures: Mapping[str, np.ndarray]
) -> None:
    client, run = logger.experiment, logger.run_id
    client.log_text(run, report.to_json(), f"{key}/report.json")
    client.log_text(run, page, f"{key}/report.html")
    for name, figure in figures.items():
        client.log_image(run, figure, f"{key}/{name}.png")


def _to_wandb(
    logger: Any, key: str, step: int, report: FairnessReport, page: str, figures: Mapping[str, np.ndarray]
) -> None:
    data = report.to_dict(intervals=False)
    for table in ("summary", "by_group"):
        if rows := data[table]:
            logger.log_table(f"{key}/{table}", list(rows[0]), [list(row.values()) for row in rows], step=step)
    for name, figure in figures.items():
        logger.log_image(f"{key}/{name}", [figure], step=step)
