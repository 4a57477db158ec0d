"""A plain PyTorch loop that segments 3D volumes, with Dice for each volume and a fairness report.

The volumes are generated, not scans: a ball and a cube in noise. "Scanner B" is noisier, so the report should find it.
"""

import torch
from torch import nn

from torchfair import SegmentationFairness

SIZE = 24


def generate(count: int) -> tuple[torch.Tensor, torch.Tensor, dict]:
    grid = torch.stack(torch.meshgrid(*[torch.arange(SIZE)] * 3, indexing="ij"))
    ball, cube = (grid - torch.randint(6, SIZE - 6, (count, 3, 1, 1, 1)) for _ in range(2))
    labels = torch.where(cube.abs().amax(1) <= 3, 2, (ball.square().sum(1) <= 25).long())
    noisy = torch.rand(count) < 0.3
    images = torch.tensor([0.0, 1.0, -1.0])[labels] + torch.randn(labels.shape) * (0.5 + 0.6 * noisy.view(-1, 1, 1, 1))
    groups = {"scanner": ["B" if flag else "A" for flag in noisy], "age": torch.randint(20, 90, (count,))}
    return images[:, None], labels, groups


def main() -> None:
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv3d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv3d(8, 3, 3, padding=1))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(80):
        images, labels, _ = generate(4)
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), labels).backward()
        optimizer.step()

    fairness = SegmentationFairness(num_classes=3, class_names=["ball", "cube"], bins={"age": [55]})
    with torch.inference_mode():
        for _ in range(25):
            images, labels, groups = generate(4)
            fairness.update(network(images), labels, groups)  # logits (B, 3, X, Y, Z) against a label map

    report = fairness.report()
    print("These volumes are generated.\n", report, "", report.by_class.round(3), "", report.explain(), sep="\n")


if __name__ == "__main__":
    main()
