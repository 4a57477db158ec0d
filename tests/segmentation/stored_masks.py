"""The inputs from which the releases wrote tests/formats/state_{1,2}_mask_scores.json, with the Dice that they gave.

Run this file with a release on the path to see how. Never regenerate those files.
"""

import json
import sys

import torch
from torch.nn.functional import interpolate, one_hot

import torchfair

ROWS, COLUMNS = torch.meshgrid(torch.arange(16), torch.arange(16), indexing="ij")


def disc(column, radius):
    return ((ROWS - 8) ** 2 + (COLUMNS - column) ** 2 < radius**2).long()


TRUE = (disc(7, 5) + disc(7, 2)).expand(2, -1, -1)
GUESS = torch.stack([disc(column, 5) + disc(column, 2) for column in (8, 9)])
ON, MASK = GUESS > 0, TRUE > 0
CHANNELS, TRUE_CHANNELS = (one_hot(labels).movedim(-1, 1) for labels in (GUESS, TRUE))
TWO = one_hot(ON.long()).movedim(-1, 1)
REGIONS = {"whole": [1, 2], "core": [2]}
GROUPS = ["F", "M"]


def doubled(masks, mode):
    return interpolate(masks[:, None].float(), scale_factor=2, mode=mode)[:, 0]


SOFT_EDGES = torch.where(MASK, 255, 0) - 9 * (TRUE == 2) + 7 * (ROWS == 0)

# options, preds and target
FORMS = {
    "booleans": ({}, ON, MASK),
    "white on black": ({}, ON * 255.0, MASK.byte() * 255),
    "soft edges": ({}, ON, SOFT_EDGES),
    "probabilities": ({}, ON * 0.8 + 0.1, MASK.float()),
    "resampled": ({}, doubled(ON, "bicubic"), doubled(MASK, "nearest")),
    "logits": ({}, ON * 4.5 - 2.2, MASK),
    "whole logits": ({}, GUESS * 3.0 - 3, MASK),
    "tiny logits": ({}, ON * 0.004 - 0.002, MASK),
    "logits within a resampled range": ({}, GUESS * 0.6 - 0.3, MASK),
    "declared logits": ({"score_type": "logit"}, GUESS * 0.4 - 0.1, MASK),
    "declared probabilities": ({"score_type": "probability"}, GUESS * 0.4, MASK),
    "shades": ({"score_type": "probability"}, GUESS * 110, MASK),
    "label": ({"label": 2}, GUESS, TRUE),
    "label of logits": ({"label": 2}, (GUESS == 2) * 0.3 - 0.2, TRUE),
    "any label": ({"label": "any"}, GUESS, TRUE),
    "classes": ({"num_classes": 3}, GUESS, TRUE),
    "class scores": ({}, CHANNELS * 3.0 - 1, TRUE),
    "one-hot": ({"num_classes": 3}, CHANNELS, TRUE_CHANNELS),
    "two logits": ({"mask_threshold": 0.7}, TWO * 1.5 + 2, MASK),
    "two probabilities": ({"mask_threshold": 0.7}, TWO * 0.6 + 0.2, MASK),
    "ignored": ({"num_classes": 3, "ignore_index": 255}, GUESS, TRUE.where(ROWS > 6, 255)),
    "multilabel": ({"multilabel": True}, CHANNELS[:, 1:] * 0.3 - 0.15, TRUE_CHANNELS[:, 1:]),
    "regions": ({"regions": REGIONS}, GUESS, TRUE),
    "region logits": ({"regions": REGIONS, "multilabel": True}, torch.stack([ON, GUESS == 2], 1) * 1 - 0.7, TRUE),
    "measures of a single metric": ({"measures": ["hd95"]}, ON * 4.5 - 2.2, MASK),
    "scores": ({}, None, None),
}


def fed(metric, preds, target):
    if preds is None:
        metric.update(dice=[0.75, 0.5], groups=GROUPS)
    else:
        metric.update(preds, target, GROUPS)
    return metric


def stored(options, preds, target):
    metric = fed(torchfair.DiceGap(**options), preds, target)
    metric.persistent(True)
    state = {
        key: [str(value.dtype).removeprefix("torch."), value.tolist()] for key, value in metric.state_dict().items()
    }
    state["header"] = ["text", bytes(state["header"][1]).decode()]
    return {"dice": {group: float(dice) for group, dice in metric.by_group().items()}, "state": state}


if __name__ == "__main__":
    lines = []
    for name, form in FORMS.items():
        try:
            lines.append(f"{json.dumps(name)}: {json.dumps(stored(*form))}")
        except (TypeError, ValueError) as error:  # that release does not take it
            print(name, error, file=sys.stderr)
    print("{\n" + ",\n".join(lines) + "\n}")
