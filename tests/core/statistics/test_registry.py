"""The registry's names, and the documentation of what it lists."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

from driftloop.core.statistics import registry


@pytest.mark.parametrize("name", registry.STATISTICS)
def test_each_docstring_says_what_it_detects_and_how_with_an_example_of_itself(name):
    docstring = inspect.cleandoc(registry.statistic(name).__doc__ or "")
    assert docstring.startswith(("Detects ", "Shows "))
    assert re.search(r"^(Formula|Source): ", docstring, re.MULTILINE)
    examples = doctest.DocTestParser().get_examples(docstring)
    assert any(f'"{name}"' in example.source and example.want for example in examples)


def test_the_registry_loads_without_numpy():
    script = "import sys, driftloop.core.statistics.registry; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
