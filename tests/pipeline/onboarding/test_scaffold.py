import pytest

from driftloop.errors import InputError
from driftloop.pipeline.onboarding.scaffold import EXAMPLE_MONITOR, copy_files


def test_a_projects_own_files_are_never_overwritten(tmp_path):
    trainer = tmp_path / "include" / "train.py"
    trainer.parent.mkdir()
    trainer.write_text("# mine")
    with pytest.raises(InputError, match=r"train\.py exists"):
        copy_files(tmp_path)
    copy_files(tmp_path, example=False)
    assert trainer.read_text() == "# mine"
    assert (tmp_path / "dags" / "monitors.py").exists()
    assert not (tmp_path / EXAMPLE_MONITOR).exists()
