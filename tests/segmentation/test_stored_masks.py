"""Version 0.1 wrote tests/formats/state_1_masks.json from these masks. Never regenerate it."""

import json

import pytest
import torch
from segmentation import stored_masks
from support import ROOT
from torch.nn.functional import one_hot

from torchfair import DiceGap, HD95Gap

STORED = json.loads((ROOT / "tests" / "formats" / "state_1_masks.json").read_text())
TRUE = torch.tensor([[[1, 2, 2, 0]], [[1, 2, 2, 0]]])
GUESS = torch.tensor([[[1, 2, 2, 0]], [[1, 1, 2, 2]]])
TRUE_CHANNELS, GUESS_CHANNELS = (one_hot(mask).movedim(-1, 1) for mask in (TRUE, GUESS))
GROUPS = ["F", "M"]

# options, preds, target, and the Dice of group M by hand: class 1 has 2/3, class 2 has 1/2, and the foreground 6/7
FORMS = {
    "booleans": ({}, GUESS > 0, TRUE > 0, 6 / 7),
    "probabilities": ({}, (GUESS > 0) * 0.8 + 0.1, TRUE > 0, 6 / 7),
    "logits": ({}, (GUESS > 0) * 4.0 - 2, TRUE > 0, 6 / 7),
    "declared": ({"score_type": "probability"}, (GUESS > 0) * 0.8, (TRUE > 0) * 255, 6 / 7),
    "label of integers": ({"label": 2}, GUESS, TRUE, 1 / 2),
    "label of floats": ({"label": 2}, GUESS.float(), TRUE, 1 / 2),
    "label of probabilities": ({"label": 2}, (GUESS == 2) * 0.9, TRUE, 1 / 2),
    "label of classes": ({"label": 2, "num_classes": 3}, GUESS, TRUE, 1 / 2),
    "arg max": ({"class_names": ["a", "b"]}, GUESS_CHANNELS.float(), TRUE, 7 / 12),
    "one-hot": ({"num_classes": 3}, GUESS_CHANNELS, TRUE_CHANNELS, 7 / 12),
    "two channels": ({"mask_threshold": 0.7}, one_hot((GUESS > 0).long()).movedim(-1, 1).float(), TRUE > 0, 6 / 7),
    "ignored": ({"num_classes": 3, "ignore_index": 0}, GUESS, TRUE, 2 / 3),
    "multilabel": ({"multilabel": True}, GUESS_CHANNELS[:, 1:] - 0.5, TRUE_CHANNELS[:, 1:], 7 / 12),
    "label of channels": ({"multilabel": True, "label": 1}, GUESS_CHANNELS * 0.9, TRUE_CHANNELS, 2 / 3),
}


def loaded(stored, metric):
    state = {}
    for key, (dtype, values) in stored.items():
        if dtype == "text":
            dtype, values = "uint8", list(values.encode())
        state[key] = torch.tensor(values, dtype=getattr(torch, dtype))
    metric.load_state_dict(state)
    return metric


@pytest.mark.parametrize("form", FORMS)
def test_released_state_computes_and_takes_more(form):
    options, preds, target, dice = FORMS[form]
    metric = loaded(STORED[form], DiceGap(**options))
    assert metric.by_group() == pytest.approx({"F": 1, "M": dice})
    metric.update(preds[:1], target[:1], ["M"])
    assert metric.by_group() == pytest.approx({"F": 1, "M": (1 + dice) / 2})


def test_released_state_keeps_its_wrong_values():
    with pytest.raises(ValueError, match="has a value that is not"):
        loaded(STORED["wrong"], DiceGap(num_classes=2)).compute()


RELEASED = {
    (version, form): entry
    for version in (1, 2)
    for form, entry in json.loads(
        (ROOT / "tests" / "formats" / f"state_{version}_mask_scores.json").read_text()
    ).items()
}


@pytest.mark.parametrize(("version", "form"), RELEASED)
def test_every_kind_of_score_keeps_the_value_of_its_release(version, form):
    entry, (options, preds, target) = RELEASED[version, form], stored_masks.FORMS[form]
    options = {name: value for name, value in options.items() if name != "measures"}
    metric = loaded(entry["state"], DiceGap(**options))
    assert metric.by_group() == pytest.approx(entry["dice"])

    metric.persistent(True)
    saved_again = DiceGap(**options)
    saved_again.load_state_dict(metric.state_dict())
    assert saved_again.by_group() == metric.by_group()
    if version == 2:  # more of the same is read as those were
        assert stored_masks.fed(metric, preds, target).by_group() == pytest.approx(entry["dice"])


def test_a_stored_distance_is_kept():
    _, preds, target = stored_masks.FORMS["measures of a single metric"]
    metric = loaded(RELEASED[2, "measures of a single metric"]["state"], HD95Gap())
    assert metric.by_group() == pytest.approx({"F": 1, "M": 2})  # the discs are that far apart
    assert stored_masks.fed(metric, preds, target).by_group() == pytest.approx({"F": 1, "M": 2})
