"""Where and how a report is written."""

import os
import stat

import fsspec
import pytest

from torchfair import FairnessReport, evaluate_segmentation


@pytest.fixture(scope="module")
def report():
    return evaluate_segmentation(dice=[0.5, 0.6, 0.8, 0.9], groups=list("aabb"))


def test_a_folder_is_refused(report, tmp_path):
    fsspec.filesystem("memory").pipe_file("/folder/other", b"")
    for path in (tmp_path, f"{tmp_path}/new/", "memory://folder"):
        with pytest.raises(IsADirectoryError, match="name of the file"):
            report.to_json(path)
    with pytest.raises(IsADirectoryError):
        report.to_html(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_overwriting_keeps_the_mode_and_a_link(report, tmp_path, mode):
    file, link = tmp_path / "report.json", tmp_path / "latest.json"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to(file.name)
    for path in (link, file):
        assert report.to_json(path) == file.read_text()
        assert link.is_symlink() and stat.S_IMODE(file.stat().st_mode) == mode
    assert len(list(tmp_path.iterdir())) == 2


def test_a_pipe_is_written_to_and_not_replaced(report, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert report.to_json(pipe) == reader.read() and pipe.is_fifo()


@pytest.mark.parametrize("name", ["run[1]/report[a-z].json", "run*/wh?.json", "r" * 250])
@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_a_name_is_never_a_pattern(report, tmp_path, protocol, name):
    filesystem = fsspec.filesystem(protocol)
    filesystem.makedirs(f"{tmp_path}/run1")
    filesystem.pipe_file(other := f"{tmp_path}/run1/who.json", b"other")
    text = report.to_json(f"{protocol}://{tmp_path}/{name}")
    assert FairnessReport.from_json(f"{protocol}://{tmp_path}/{name}").to_json() == text
    assert set(filesystem.find(str(tmp_path))) == {other, f"{tmp_path}/{name}"}


def test_a_local_name_is_never_a_chain_of_urls(report, tmp_path):
    text = report.to_json(tmp_path / "a::b.json")
    assert FairnessReport.from_json(tmp_path / "a::b.json").to_json() == text == (tmp_path / "a::b.json").read_text()
