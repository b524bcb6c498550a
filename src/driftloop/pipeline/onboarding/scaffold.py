"""Copies the files of an Airflow project: the DAG files, the plugin, a trainer and the example monitor."""

import shutil
from pathlib import Path

from driftloop.errors import InputError

MONITORS_FOLDER = Path("include/monitors")
EXAMPLE_MONITOR = MONITORS_FOLDER / "deliveries.yaml"
_FILE_PATTERNS = ("dags/*.py", "plugins/*.py", "include/train.py", str(EXAMPLE_MONITOR))


def copy_files(directory: Path, *, example: bool = True) -> None:
    """Make a project in a folder. Nothing is ever overwritten.

    Without the example, the folder may already be a project, and only the files that it lacks are added.
    """
    template = _template_folder()
    files = [path.relative_to(template) for pattern in _FILE_PATTERNS for path in template.glob(pattern)]
    existing = [file for file in files if (directory / file).exists()]
    if not example:
        files = [file for file in files if file != EXAMPLE_MONITOR and file not in existing]
    elif existing:
        raise InputError(f"{directory / existing[0]} exists, and would be overwritten; choose an empty folder")
    _copy(files, template, directory)


def _template_folder() -> Path:
    """A wheel carries the project's files inside the package. In a checkout they are at the top."""
    package = Path(__file__).parents[2]
    packaged = package / "project"
    return packaged if packaged.is_dir() else package.parent.parent


def _copy(files: list[Path], template: Path, directory: Path) -> None:
    try:
        (directory / MONITORS_FOLDER).mkdir(parents=True, exist_ok=True)
        for file in files:
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(template / file, directory / file)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}; choose another folder") from None
