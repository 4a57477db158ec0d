"""What small networks really emit, before and after training, is read with no warning but for the stated rules."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from torchfair import functional as F


def workload(seed, classes, dims, share):
    """Noisy images of nested balls, whose outermost takes about `share` of a side, and their labels."""
    torch.manual_seed(seed)
    grid = torch.stack(torch.meshgrid(*[torch.linspace(0, 1, 24 // (dims - 1))] * dims, indexing="ij"))
    distance = (grid - (0.4 + 0.2 * torch.rand(4, dims, *[1] * dims))).norm(dim=1)
    labels = sum(distance < share / 2 / k for k in range(1, classes))
    return labels[:, None] + 0.5 * torch.randn(4, 1, *labels.shape[1:]), labels


def mean_dice(preds, target):
    """Of (B, K, *spatial) booleans, over the classes in either."""
    preds, target = preds.flatten(2), target.flatten(2)
    return (2 * (preds & target).sum(2) / (preds.sum(2) + target.sum(2))).nanmean(1).nan_to_num(1).tolist()


def outputs(seed, channels, dims, images, loss):
    convolution, norm = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[dims]
    network = nn.Sequential(convolution(1, 4, 3, padding=1), norm(4), nn.ReLU(), convolution(4, channels, 1))
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for step in range(9):
        if step % 4 == 0:
            yield network.eval()(images).detach().to([torch.float32, torch.bfloat16][seed % 2])
        optimizer.zero_grad()
        loss(network.train()(images)).backward()
        optimizer.step()


WORKLOADS = pytest.mark.parametrize(
    ("seed", "dims", "share"), [(seed, dims, share) for seed in range(4) for dims in (2, 3) for share in (0.4, 0.8)]
)


@WORKLOADS
@pytest.mark.parametrize("channels", [1, 2])
def test_binary_and_multilabel(seed, dims, share, channels):
    images, labels = workload(seed, channels + 1, dims, share)
    target = torch.stack([labels > k for k in range(channels)], 1)
    options = {"multilabel": channels > 1}
    for logits in outputs(seed, channels, dims, images, lambda x: binary_cross_entropy_with_logits(x, target.float())):
        right = pytest.approx(mean_dice(logits >= 0, target))
        assert F.dice_per_sample(logits, target, score_type="logit", **options).tolist() == right
        assert F.dice_per_sample(logits.float().sigmoid(), target.float(), **options).tolist() == right

        low, high = logits.float().aminmax()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dice = F.dice_per_sample(logits, target, **options)
        if (low >= -0.05 and high <= 1.05) or (low >= -0.8 and 0.8 <= high <= 1.8):
            assert dice.tolist() == pytest.approx(mean_dice(logits >= 0.5, target)) and not caught
        elif low < -0.05:
            assert dice.tolist() == right and not caught
        else:
            assert dice.isnan().all() and "score_type" in str(caught[0].message)


@WORKLOADS
def test_classes(seed, dims, share):
    images, labels = workload(seed, 3, dims, share)
    for logits in outputs(seed, 3, dims, images, lambda x: cross_entropy(x, labels)):
        best = logits.argmax(1)
        right = pytest.approx(mean_dice(*(one_hot(side, 3).movedim(-1, 1)[:, 1:] > 0 for side in (best, labels))))
        assert F.dice_per_sample(logits, labels).tolist() == right
        assert F.dice_per_sample(logits.double().softmax(1), labels[:, None].float()).tolist() == right
        assert F.dice_per_sample(best, labels, num_classes=3).tolist() == right
