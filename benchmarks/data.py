"""Seeded inputs."""

from functools import cache

import numpy as np
import torch


def scored(n: int, groups: int, device: torch.device | str = "cpu") -> tuple[torch.Tensor, ...]:
    torch.manual_seed(n + groups)
    group, target = torch.randint(groups, (n,)), (torch.rand(n) < 0.3).long()
    preds = torch.sigmoid((2 * target - 1) * (1.5 - group / groups) + torch.randn(n))
    return preds.to(device), target.to(device), group.to(device)


def batches(columns: tuple[torch.Tensor, ...], size: int) -> list[tuple[torch.Tensor, ...]]:
    return list(zip(*(column.split(size) for column in columns), strict=True))


def attributes(n: int) -> dict[str, torch.Tensor]:
    return {"sex": torch.randint(2, (n,)), "site": torch.randint(5, (n,)), "age": torch.randint(4, (n,))}


def organs(
    shape: tuple[int, ...], classes: int, device: torch.device | str, count: int = 1
) -> tuple[torch.Tensor, ...]:
    """int64 label maps (count, 1, *shape) of blocky organs in 60% background, and the same shifted as predictions."""
    torch.manual_seed(classes)
    coarse = (count, 1, *(max(2, side // 8) for side in shape))
    blocks = torch.randint(1, classes, coarse) * (torch.rand(coarse) < 0.4)
    target = torch.nn.functional.interpolate(blocks.float(), shape).long().to(device)
    return target.roll((1, 2), (-1, -2)), target


def ellipsoids(shape: tuple[int, ...], count: int, radii: tuple[float, float], error: float = 1.5) -> torch.Tensor:
    """uint8 label maps (2, 1, *shape) of round organs, predicted and true.

    `radii` are shares of a side. Each predicted centre and radius is off by about `error` voxels.
    """
    generator = np.random.default_rng(count)
    maps = np.zeros((2, 1, *shape), np.uint8)
    for label in range(1, count + 1):
        true = generator.uniform([[0.2], [radii[0]]], [[0.8], [radii[1]]], (2, len(shape))) * shape
        predicted = true + generator.normal(0, error, true.shape)
        for volume, (centre, radius) in zip(maps[:, 0], (predicted, true), strict=True):
            corners = np.clip([centre - radius, centre + radius + 1], 0, shape).astype(int)
            box = tuple(map(slice, *corners))
            squares = [((axis - c) / r) ** 2 for axis, c, r in zip(np.ogrid[box], centre, radius, strict=True)]
            volume[box][sum(squares) < 1] = label
    return torch.from_numpy(maps)


MASK_FORMS = {
    "bool": "bool masks",
    "probabilities": "probabilities and a uint8 mask",
    "one-hot": "one-hot float32 masks, 4 classes",
    "uint8 labels": "uint8 label maps, 4 classes",
    "int64 labels": "int64 label maps, 4 classes",
    "logits": "float32 logits, 4 classes",
    "float16 logits": "float16 logits, 4 classes",
}


def masks(form: str, device: torch.device | str) -> tuple[torch.Tensor, torch.Tensor, int | None]:
    """One pair of 128³ volumes in one of `MASK_FORMS`, and its `num_classes`."""
    preds, target, classes = _masks()[form]
    return preds.to(device), target.to(device), classes


@cache
def _masks() -> dict[str, tuple[torch.Tensor, torch.Tensor, int | None]]:
    preds, target = organs((128, 128, 128), 4, "cpu")
    one_hot = [torch.zeros(1, 4, 128, 128, 128).scatter_(1, labels, 1) for labels in (preds, target)]
    logits = torch.randn_like(one_hot[0]) + 3 * one_hot[0]
    return {
        "bool": (preds > 0, target > 0, None),
        "probabilities": (1 - logits.softmax(1)[:, :1], (target > 0).byte(), None),
        "one-hot": (*one_hot, 4),
        "uint8 labels": (preds.byte(), target.byte(), 4),
        "int64 labels": (preds, target, 4),
        "logits": (logits, target, 4),
        "float16 logits": (logits.half(), target.byte(), 4),
    }
