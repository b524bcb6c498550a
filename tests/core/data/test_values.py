import pyarrow as pa

from driftloop.core.data import values


def test_a_column_of_many_levels_spells_each_as_a_column_of_few_does():
    awkward = [" a", "b ", "", "TRUE", "2.0", "-3.00", "e\u0301", "x\0", "y\n", "z" * 201]
    texts = awkward + [f"sku {number}" for number in range(600)]
    codes, levels = values.levels(pa.array(texts))
    assert [levels[code] for code in codes] == list(map(values.level, texts))
