"""Loading users' functions."""

import os.path

import pytest

from driftloop.errors import InputError
from driftloop.pipeline.user_code import load_function


def test_a_function_comes_from_a_file_with_or_without_its_suffix_or_from_a_module(tmp_path):
    (tmp_path / "mine.py").write_text("def answer():\n    return 42\n")
    assert load_function("mine.py:answer", tmp_path)() == 42
    assert load_function("mine:answer", tmp_path)() == 42
    assert load_function("os.path:join", tmp_path) is os.path.join


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.py:train", "cannot load absent.py:train"),
        ("no_such.module:train", "No module named 'no_such'"),
        ("mine.py:answr", "mine.py has no function 'answr'. Did you mean 'answer'?"),
    ],
)
def test_a_function_that_is_not_there_is_an_input_error(tmp_path, spec, message):
    (tmp_path / "mine.py").write_text("def answer():\n    return 42\n")
    with pytest.raises(InputError, match=message):
        load_function(spec, tmp_path)
