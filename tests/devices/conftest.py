import pytest
import torch

from tests.devices import standin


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
