"""The examples, run as a user runs them."""

import re

import nibabel
import numpy as np
import pandas as pd
import pytest
from support import ROOT, free_port, run_python

EXAMPLES = ROOT / "examples"
CLOSING_A_GAP = (ROOT / "docs" / "closing-a-gap.md").read_text()


@pytest.mark.parametrize("devices", [1, 2])
def test_adult(tmp_path, devices):
    output = run_python(EXAMPLES / "adult.py", "--devices", devices, "--epochs", 1, cwd=tmp_path)
    assert output.count("9,769 samples. The model finds") == 1
    ending = "\n".join(output.splitlines()[-10:])
    assert re.search('"<30" has [^"]*more cases missed', ending) and '"Male" has more false alarms' in ending
    assert "sync_dist" not in output
    (page,) = tmp_path.rglob("test_*.html")
    assert "<svg" in page.read_text() and page.name in output


def test_closing_a_gap(tmp_path):
    output = run_python(EXAMPLES / "closing_a_gap.py", cwd=tmp_path)
    assert 'marital-status = "Never-married"' in output and "5 models on the same 14,842 samples" in output
    headlines = {line.split('"')[1]: line for line in output.splitlines() if line.startswith('"')}
    for name in ("reweighted", "group DRO", "thresholds by sex"):
        assert "narrows a gap in" in headlines[name] and "sensitivity" in headlines[name]
        # A threshold leaves the probabilities alone.
        assert ("observed/expected" in headlines[name]) == (name != "thresholds by sex")
    assert "narrows" not in headlines["reweighted, then recalibrated"]
    assert "<svg" in (tmp_path / "closing_a_gap.html").read_text()
    printed = re.search(r"people, sensitivity (\S+) against (\S+)", output).groups()
    stated = re.search(r"larger gap: it is (\S+), against (\S+)", CLOSING_A_GAP).groups()
    assert np.array(printed, float) == pytest.approx(np.array(stated, float), abs=0.07)  # a condition may come or go
    table = re.findall(r"^\| ([^|]+) \|([\d. |]+)$", CLOSING_A_GAP, re.MULTILINE)
    assert len(table) == 5
    for name, cells in table:
        printed = re.search(rf"^{name} +([\d. ]+)$", output, re.MULTILINE)[1]
        stated = np.array(cells.replace("|", "").split(), float)
        assert np.array(printed.split(), float) == pytest.approx(stated, abs=0.03)  # training differs by machine


def test_the_code_on_the_page_about_closing_a_gap_is_the_example_s():
    def unindented(code):
        return "\n".join(line.strip() for line in code.splitlines())

    blocks = re.findall(r"^```py\n(.*?)^```", CLOSING_A_GAP, re.DOTALL | re.MULTILINE)
    example = unindented((EXAMPLES / "closing_a_gap.py").read_text())
    assert blocks and [block for block in blocks if unindented(block) not in example] == []


def test_ecg(tmp_path):
    output = run_python(EXAMPLES / "ecg.py", cwd=tmp_path)
    assert 'sex: not settled. "F" is lowest in "AF"' in output
    # The authors' F1 of 0.870 for AF is 10 of 13 cases found, with no false alarm.
    table = pd.read_csv(tmp_path / "ecg_report" / "table.csv", index_col=["class", "attribute", "group"])
    pooled = table.loc["AF", "All", "All"]
    assert (pooled["Cases/n"], pooled["Sensitivity"][:5], pooled["PPV"][:5]) == ("13/827", "0.769", "1.000")
    assert (tmp_path / "ecg_report" / "methods.txt").read_text() in output


def test_segmentation():
    assert 'scanner: "B" has a lower mean Dice' in run_python(EXAMPLES / "segmentation_3d.py")


def test_ms_lesions(tmp_path):
    # Cubes of side s erode to side s - 2, and a lesion of one voxel is lost.
    (tmp_path / "patient_info.csv").write_text("patient_id,sex\n" + "".join(f"{n},{'FM'[n % 2]}\n" for n in range(16)))
    for case in range(16):
        mask, side = np.zeros((16, 16, 16), np.uint8), 4 + case // 2
        mask[:side, :side, :side], mask[-1, -1, -1] = 1, case % 2
        nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), tmp_path / f"patient{case:02}.nii.gz")
    output = run_python(EXAMPLES / "ms_lesions.py", tmp_path, cwd=tmp_path)
    assert "erosion" in output and '"M" has a lower mean lesion recall' in output
    assert "Standardised for true_volume" in (tmp_path / "ms_lesions.html").read_text()


def test_multilabel():
    assert 'sex: "F" has more cases missed' in run_python(EXAMPLES / "multilabel.py")


def test_torchrun():
    launcher = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    output = run_python(*launcher, "--master-port", free_port(), EXAMPLES / "torchrun_loop.py")
    assert "1,001 samples" in output
