"""The tests that need the stand-in device, in a process of their own: `pytest tests/devices --standin`."""

import pytest
import torch
from support import ROOT, run_python


@pytest.mark.skipif(not hasattr(torch._C, "_acc"), reason="this torch has no backends written in Python")
def test_on_the_standin_device():
    run_python("-m", "pytest", "tests/devices", "--standin", "-q", "--tb=short", "-p", "no:cacheprovider", cwd=ROOT)
