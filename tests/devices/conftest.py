import pytest
import torch

from tests.devices import standin

# A test that is within its limit fails until it is taken out of this set.
OVER_THEIR_LIMITS = {
    "test_within_the_limit[Dice, bytes moved over the input's: bool masks]",
    "test_within_the_limit[Dice, bytes moved over the input's: probabilities and a uint8 mask]",
    "test_within_the_limit[Dice, launches: probabilities and a uint8 mask]",
    "test_within_the_limit[Dice, bytes moved over the input's: one-hot float32 masks, 4 classes]",
    "test_within_the_limit[Dice, launches: one-hot float32 masks, 4 classes]",
    "test_within_the_limit[Dice, bytes moved over the input's: uint8 label maps, 4 classes]",
    "test_within_the_limit[Dice, launches: uint8 label maps, 4 classes]",
    "test_within_the_limit[Dice, launches: int64 label maps, 4 classes]",
    "test_within_the_limit[Dice, launches: float32 logits, 4 classes]",
    "test_within_the_limit[Dice, bytes moved over the input's: float16 logits, 4 classes]",
    "test_within_the_limit[Dice, launches: float16 logits, 4 classes]",
    "test_within_the_limit[Dice, launches: a list of 32 masks of one shape]",
}


@pytest.fixture(params=[pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("standin", "cuda")])
def device(request):
    if request.param == "standin":
        return standin.install()
    return torch.device("cuda", 0)


@pytest.fixture
def deterministic_mode():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=["default", "deterministic"])
def either_mode(request):
    if request.param == "deterministic":
        request.getfixturevalue("deterministic_mode")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in OVER_THEIR_LIMITS:
            item.add_marker(pytest.mark.xfail(strict=True, raises=AssertionError, reason="over its limit"))
