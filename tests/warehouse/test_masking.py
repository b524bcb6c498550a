import pyarrow as pa

from driftloop.warehouse.masking import mask


def groups(values):
    return mask(pa.table({"x": values}), ["x"])["x"].to_pylist()


def test_near_numbers_share_a_group_and_far_or_opposite_ones_do_not():
    hundred, near, far, opposite = groups([100.0, 101.0, 200.0, -100.0])
    assert hundred == near
    assert len({hundred, far, opposite}) == 3


def test_a_number_has_one_group_whether_it_is_text_or_not():
    assert groups(["100", "0", None]) == groups([100, 0, None])


def test_text_is_hidden_and_missing_values_stay_missing():
    name, missing = groups(["Ada", None])
    assert name.startswith("group ")
    assert missing is None
