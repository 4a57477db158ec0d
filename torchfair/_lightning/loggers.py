"""A report's table and figures, for the loggers that can hold them."""

from importlib.util import find_spec
from typing import Any

import lightning.pytorch.loggers as new
import numpy as np
import pytorch_lightning.loggers as old

from torchfair._lightning.keys import safe
from torchfair._report.report import FairnessReport

_TENSORBOARD = new.TensorBoardLogger | old.TensorBoardLogger
_MLFLOW = new.MLFlowLogger | old.MLFlowLogger
_WANDB = new.WandbLogger | old.WandbLogger


def figures_for(loggers: list[Any], key: str, report: FairnessReport) -> dict[str, np.ndarray]:
    """RGB images by their keys; none unless a logger can hold them, and matplotlib can draw them."""
    can_hold_images = any(isinstance(logger, _TENSORBOARD | _MLFLOW | _WANDB) for logger in loggers)
    if not can_hold_images or not find_spec("matplotlib"):
        return {}
    attributes = [row["attribute"] for row in report.to_dict(intervals=False)["summary"]]
    return {f"{key}/{safe(name)}/groups": _pixels(report.plot(attribute=name)[0]) for name in attributes}


def _pixels(figure: Any) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def send(logger: Any, key: str, step: int, report: FairnessReport, page: str, figures: dict[str, np.ndarray]) -> None:
    if isinstance(logger, _TENSORBOARD):
        logger.experiment.add_text(f"{key}/report", report.to_markdown(), step)
        for name, figure in figures.items():
            logger.experiment.add_image(name, figure, step, dataformats="HWC")
    elif isinstance(logger, _MLFLOW):
        logger.experiment.log_text(logger.run_id, report.to_json(), f"{key}/report.json")
        logger.experiment.log_text(logger.run_id, page, f"{key}/report.html")
        for name, figure in figures.items():
            logger.experiment.log_image(logger.run_id, figure, f"{name}.png")
    elif isinstance(logger, _WANDB):
        data = report.to_dict(intervals=False)
        for table in ("summary", "by_group"):
            if rows := data[table]:
                logger.log_table(f"{key}/{table}", list(rows[0]), [list(row.values()) for row in rows], step=step)
        for name, figure in figures.items():
            logger.log_image(name, [figure], step=step)
