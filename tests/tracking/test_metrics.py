from driftloop.tracking import metrics


def test_columns_whose_names_clean_up_alike_keep_separate_keys():
    assert metrics.metric_key("psi", "a_b") == "psi/a_b"
    assert len({metrics.metric_key("psi", name) for name in ("a_b", "a b", "a/b")}) == 3
