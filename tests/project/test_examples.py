"""The examples, run as a user runs them."""

import pytest
from support import ROOT, free_port, run_python

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("devices", [1, 2])
def test_adult(tmp_path, devices):
    output = run_python(EXAMPLES / "adult.py", "--devices", devices, "--epochs", 1, cwd=tmp_path)
    assert output.count("Fairness report: classification, 9,769 samples") == 1
    assert "Amer-Indian-Eskimo" in output
    assert "sync_dist" not in output


def test_segmentation():
    assert 'lower for "B"' in run_python(EXAMPLES / "segmentation_3d.py")


def test_multilabel():
    assert 'By sex, in "nodule", the AUC is lower for "F"' in run_python(EXAMPLES / "multilabel.py")


def test_torchrun():
    launcher = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    output = run_python(*launcher, "--master-port", free_port(), EXAMPLES / "torchrun_loop.py")
    assert "1,001 samples" in output
