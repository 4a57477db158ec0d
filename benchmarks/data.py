"""Seeded inputs."""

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
