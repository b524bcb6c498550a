"""The commands that write reports."""

import re

import pytest

from tests.cli.support import drifted_log
from tests.support import cli, evaluate_until, logs, write

SCRIPT_OR_LINK = re.compile("<script|src=|href=|https?:")


def comparison_report(folder, rows):
    for name, seed in (("old", 0), ("new", 1)):
        logs(25, rows // 25, seed).rename(columns={"a": "<script>"}).to_parquet(folder / f"{name}.parquet")
    assert "<script>" in cli("compare", "old.parquet", "new.parquet", "--html", "report.html", cwd=folder).stdout
    return (folder / "report.html").read_text()


def test_a_comparisons_report_is_self_contained_and_does_not_grow_with_the_rows(tmp_path):
    small, large = comparison_report(tmp_path, 2000), comparison_report(tmp_path, 200_000)
    assert len(large) == pytest.approx(len(small), rel=0.05)
    assert not SCRIPT_OR_LINK.search(large)


def test_a_monitors_report_is_self_contained(tmp_path):
    path = write(tmp_path, drifted_log())
    evaluate_until(path, 31, read=False)
    assert cli("report", path, cwd=tmp_path).returncode == 0
    report = (tmp_path / "demo.html").read_text()
    assert "=cmd() rose" in report
    assert not SCRIPT_OR_LINK.search(report)
