import json

import pandas as pd
import pytest


@pytest.fixture
def oracle(shared):
    """Reads a table of published results."""

    def read(name):
        path = shared(f"oracles/{name}")
        return json.loads(path.read_text()) if name.endswith(".json") else pd.read_csv(path, dtype={"rules": str})

    return read
