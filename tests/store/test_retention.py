from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.report import pages
from driftloop.store.suite_results import SuiteResultRow
from tests.support import day, evaluate_until, features, logs, write

SUITE_RESULT = SuiteResultRow("a", "expect_column_to_exist", True, 40, None, None, None, None)


def test_retention_drops_old_profiles_and_metrics_but_keeps_the_record(tmp_path):
    path = write(tmp_path, features(logs(140, 40)), retention={"profiles": "1d", "metrics": "100d"})
    evaluate_until(path, 60, read=False)
    with open_context(load_monitor(path)) as context:
        store = context.store
        store.suite_results.save(day(39), [SUITE_RESULT])
        store.suite_results.save(day(40), [SUITE_RESULT])

        views = evaluate_until(path, 140)
        assert len(views.windows) == len(views.decisions) == 112
        assert views.metrics["window_start"].min() == day(40)
        assert [row["window_start"] for row in store.views.rows("suite_results")] == [day(40)]
        assert store.measurements.find_profile(1, day(30)) is None
        assert store.measurements.find_profile(1, day(60)) is not None
        assert "Timeline" in pages.monitor_page(store.database, "demo")
