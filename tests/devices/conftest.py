import pytest
import torch

from tests.devices import standin

# A test that is within its limit fails until it is taken out of this set.
OVER_THEIR_LIMITS = set()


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
