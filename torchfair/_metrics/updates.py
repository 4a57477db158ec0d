"""The `update` of each kind of data."""

from torchfair._keywords import Data
from torchfair._metrics.base import SampleMetric


class TakesScores(SampleMetric):
    def update(
        self,
        preds: Data,
        target: Data = None,
        groups: Data = None,
        *,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch. Wrong shapes and types fail here; wrong values fail in `compute`.

        Args:
            preds: (N,) probabilities, logits or decisions, or an (N, C) matrix of probabilities or logits.
            target: (N,) labels, (N, C) one-hot rows, or (N, L) with `num_labels`. None where no labels are needed.
            groups: One attribute, (N,), or several: a dict, a DataFrame or an (N, A) array.
            covariates: A dict or a DataFrame of columns to adjust for. They are never judged or logged.
            sample_ids: (N,) integers or strings. An id seen twice counts once.
            subject_ids: (N,) the patient of each sample, so that intervals treat a patient's samples together.
            sample_weight: (N,) non-negative weights.
        """
        extras = {"sample_ids": sample_ids, "subject_ids": subject_ids, "sample_weight": sample_weight}
        self._add({"preds": preds, "target": target, "groups": groups, "covariates": covariates, **extras})


class TakesMasks(SampleMetric):
    def update(
        self,
        preds: Data = None,
        target: Data = None,
        groups: Data = None,
        *,
        dice: Data = None,
        nsd: Data = None,
        hd95: Data = None,
        spacing: Data = None,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        volume_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch. Wrong shapes and types fail here; wrong values fail in `compute`.

        Args:
            preds: (B, *spatial) or (B, C, *spatial) masks or scores, or a list with one for each sample.
            target: The true masks, likewise.
            groups: One attribute, (B,), or several: a dict, a DataFrame or a (B, A) array.
            dice: (B,) or (B, classes) scores computed elsewhere, in place of `preds` and `target`. NaN is left out.
            nsd: Normalised surface Dice, likewise.
            hd95: 95% Hausdorff distances, likewise.
            spacing: A voxel's size along each spatial axis, or (B, axes). By default that of a file or a MetaTensor.
            covariates: A dict or a DataFrame of columns to adjust for. They are never judged or logged.
            sample_ids: (B,) integers or strings. An id seen twice counts once.
            subject_ids: (B,) the patient of each sample, so that intervals treat a patient's samples together.
            volume_ids: (B,) the volume of each slice or patch. Its pieces add up to one Dice.
            sample_weight: (B,) non-negative weights.
        """
        outputs = {"preds": preds, "target": target, "dice": dice, "nsd": nsd, "hd95": hd95}
        ids = {"sample_ids": sample_ids, "subject_ids": subject_ids, "volume_ids": volume_ids}
        extras = {"covariates": covariates, "spacing": spacing, "sample_weight": sample_weight}
        self._add({**outputs, "groups": groups, **ids, **extras})


class TakesTimes(SampleMetric):
    def update(
        self,
        risk: Data,
        time: Data,
        event: Data,
        groups: Data,
        *,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch. Wrong shapes and types fail here; wrong values fail in `compute`.

        Args:
            risk: (N,) higher for an earlier event: a log hazard, or the probability of an event by the horizon.
            time: (N,) the time of the event, or else the last time that the sample was known to be free of it.
            event: (N,) 1 or True for an event, and 0 or False where the time is censored.
            groups: One attribute, (N,), or several: a dict, a DataFrame or an (N, A) array.
            covariates: A dict or a DataFrame of columns to adjust for. They are never judged or logged.
            sample_ids: (N,) integers or strings. An id seen twice counts once.
            subject_ids: (N,) the patient of each sample, so that intervals treat a patient's samples together.
            sample_weight: (N,) non-negative weights.
        """
        extras = {"sample_ids": sample_ids, "subject_ids": subject_ids, "sample_weight": sample_weight}
        self._add({"risk": risk, "time": time, "event": event, "groups": groups, "covariates": covariates, **extras})
