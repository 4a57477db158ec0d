"""Everything that rank 0 writes, prints and sends. None of it may cost the training run."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, final

from torchfair._errors import FairnessWarning, Message
from torchfair._lightning import loggers
from torchfair._lightning.trainer import logging_step
from torchfair._report import text
from torchfair._report.report import FairnessReport
from torchfair._report.saved.files import unused_name, write_atomically


@final
class Publisher:
    def __init__(self) -> None:
        self.directory = ""
        self.is_rank_zero = True  # torchmetrics' own test takes every child of ddp_spawn for rank 0
        self.unfinished: list[tuple[FairnessReport, str, str]] = []  # each with its keys' prefix and file name
        self._warned: set[tuple[str, str]] = set()
        self._failed: set[str] = set()

    def start(self, directory: str, is_rank_zero: bool) -> None:
        self.directory, self.is_rank_zero, self.unfinished = directory, is_rank_zero, []

    def warn_once(self, subject: str, messages: list[Message]) -> None:
        new = [message.text for message in messages if (subject, message.text) not in self._warned]
        if new and self.is_rank_zero:
            self._warned.update((subject, each) for each in new)
            warnings.warn(text.printable(f"{subject}: {' '.join(new)}"), FairnessWarning, stacklevel=2)

    @contextmanager
    def guard(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if action not in self._failed:
                self._failed.add(action)
                cause = Message("warning", "not_published", f"{type(error).__name__}: {error}")
                self.warn_once(f"Could not {action}, so the run goes on without", [cause])

    def save(self, report: FairnessReport, data: dict[str, Any], key: str, name: str) -> None:
        """Write an epoch's JSON beside any earlier report of that name."""
        with self.guard(f"write the fairness report to {self.directory}"):
            name = unused_name(self.directory, name, ".json")
            # On one line, because indenting takes a third of a small epoch's cost.
            write_atomically(f"{self.directory}/{name}.json", json.dumps(data, allow_nan=False) + "\n")
        self.unfinished.append((report, key, name))

    def log(self, trainer: Any, scalars: dict[str, float]) -> None:
        if not self.is_rank_zero:
            return
        for logger in trainer.loggers:
            with self.guard(f"log to {type(logger).__name__}"):
                logger.log_metrics(scalars | {"epoch": trainer.current_epoch}, logging_step(trainer))
                logger.save()

    def finish(self, trainer: Any, html: bool, verbose: bool) -> None:
        unfinished, self.unfinished = self.unfinished, []
        if html or verbose:
            for each in unfinished:
                self._finish(trainer, *each, html, verbose)

    def _finish(self, trainer: Any, report: FairnessReport, key: str, name: str, html: bool, verbose: bool) -> None:
        saved = None  # the path of the page, or else of the JSON, if one could be written
        # The epoch's JSON has no intervals, and so would not give the summary.
        with self.guard(f"write the fairness report to {self.directory}"):
            report.to_json(f"{self.directory}/{name}.json")
            saved = f"{self.directory}/{name}.json"
        if html:
            page = ""
            with self.guard("make the fairness page"):
                page = report.to_html()
            with self.guard(f"write the fairness report to {self.directory}"):
                if page:
                    write_atomically(f"{self.directory}/{name}.html", page)
                    saved = f"{self.directory}/{name}.html"
            self._send(trainer, report, key, page)
        if verbose:
            with self.guard("print the fairness summary"):
                _print(report, f"{key} in the last epoch" if trainer.state.fn == "fit" else key, saved)

    def _send(self, trainer: Any, report: FairnessReport, key: str, page: str) -> None:
        """The loggers' tables and figures."""
        figures = {}
        with self.guard("plot the fairness report"):
            figures = loggers.figures_for(trainer.loggers, key, report)
        for logger in trainer.loggers:
            with self.guard(f"log to {type(logger).__name__}"):
                loggers.send(logger, key, logging_step(trainer), report, page, figures)


def name_of_weights(trainer: Any) -> str:
    """As part of a file's name."""
    if trainer.ckpt_path and trainer.state.fn != "fit":
        return PurePath(trainer.ckpt_path).stem
    return f"epoch={trainer.current_epoch}_step={trainer.global_step}"


def _print(report: FairnessReport, title: str, path: str | None) -> None:
    lines = ["", title, report._summary()]
    if path is not None:
        lines.append(f"Full report: {path}")
    print(*lines, sep="\n")
