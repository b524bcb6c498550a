import re

import pytest

from tests.support import cli


@pytest.mark.slow
def test_the_demo_finds_the_fault_and_the_drift_and_retraining_restores_accuracy(home):
    demo = cli("demo")
    assert demo.returncode == 0, demo.stderr
    for words in ("Fahrenheit to Celsius", "fix_data", "concept", "promoted"):
        assert words in demo.stdout
    accuracies = [float(percent) for percent in re.findall(r"^20.* (\d+\.\d)%$", demo.stdout, re.MULTILINE)]
    assert accuracies[-1] > min(accuracies[-4:]) + 10
    assert (home / "demo" / "report.html").exists()


def test_the_demo_deletes_no_folder_but_its_own(home):
    (home / "demo").mkdir(parents=True)
    (home / "demo" / "notes.txt").touch()
    assert "is not an earlier demo" in cli("demo").stderr
    assert (home / "demo" / "notes.txt").exists()
