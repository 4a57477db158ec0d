import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the suite runs in parallel processes


def pytest_addoption(parser):
    parser.addoption("--standin", action="store_true", help="run only the device tests, on the stand-in device")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


def pytest_collection_modifyitems(config, items):
    """The stand-in device changes torch for good, so its tests share a process with no others."""
    wanted = config.getoption("--standin")
    config.hook.pytest_deselected(items=[item for item in items if _uses_standin(item) != wanted])
    items[:] = [item for item in items if _uses_standin(item) == wanted]


def _uses_standin(item):
    return item.get_closest_marker("standin") is not None


def pytest_configure(config):
    config.addinivalue_line("markers", "standin: runs on the stand-in device, and only with --standin")
