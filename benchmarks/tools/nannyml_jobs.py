"""NannyML's side of each benchmark."""

from contextlib import closing
from copy import deepcopy
from functools import cache

import nannyml as nml
import pandas as pd

from benchmarks.timing import Stopwatch, time_phases

SIMULATED_OUTPUTS = {"y_pred": "declined", "y_pred_proba": "risk", "y_true": "defaulted"}
DAILY = {"timestamp_column_name": "at", "chunk_period": "D"}
METHODS = {"ks": "kolmogorov_smirnov", "wasserstein": "wasserstein", "js_distance": "jensen_shannon"}  # by our names


def _fit_univariate(reference):
    """A calculator with every univariate method, that takes a whole table as one chunk."""
    calculator = nml.UnivariateDriftCalculator(
        column_names=list(reference),
        continuous_methods=["kolmogorov_smirnov", "jensen_shannon", "wasserstein", "hellinger"],
        categorical_methods=["chi2", "jensen_shannon", "l_infinity", "hellinger"],
        chunk_number=1,
    )
    return calculator.fit(reference)


def _analysis(result, field):
    """One field of a result, such as its values or its alerts, with a row for each chunk after the reference."""
    return result.filter(period="analysis").to_df().xs(field, axis=1, level=-1)


def _answers(result):
    values = _analysis(result, "value").iloc[0]
    return {statistic: values.xs(method, level=1).to_dict() for statistic, method in METHODS.items()}


def compare(warm_up_paths, paths, repeats):
    def work(stopwatch, tables):
        reference, current = tables
        with stopwatch.phase("fit"):
            calculator = _fit_univariate(reference)
        with stopwatch.phase("calculate"):
            return calculator.calculate(current)

    warm_up, tables = list(map(pd.read_parquet, warm_up_paths)), list(map(pd.read_parquet, paths))
    seconds, result = time_phases(work, warm_up, tables, repeats)
    return {"seconds": seconds, "answers": _answers(result)}


def window(url, reference_end, repeats):
    import psycopg2

    def read(query):
        with closing(psycopg2.connect(url)) as connection:
            return pd.read_sql(query, connection)

    def work(stopwatch, table):
        with stopwatch.phase("fit"):
            calculator = _fit_univariate(read(f"SELECT * FROM {table} WHERE ts < '{reference_end}'").drop(columns="ts"))
        with stopwatch.phase("read"):
            current = read(f"SELECT * FROM {table} WHERE ts >= '{reference_end}'")
        with stopwatch.phase("calculate"):
            return calculator.calculate(current)

    seconds, result = time_phases(work, "warm_up", "log", repeats)
    return {"seconds": seconds, "answers": _answers(result)}


def _split_simulated_log(path, reference_end):
    log = pd.read_parquet(path).drop(columns="known_at")
    log["at"] = log["at"].dt.tz_localize(None)
    return log[log["at"] < reference_end], log[log["at"] >= reference_end]


def catch_up(path, reference_end):
    """The four calculators that come nearest to what a default Driftloop monitor does."""
    reference, analysis = _split_simulated_log(path, reference_end)
    features = [name for name in reference if name not in ("at", *SIMULATED_OUTPUTS.values())]
    scoring = {"metrics": ["roc_auc", "accuracy", "f1"], "problem_type": "classification_binary"}
    scoring |= SIMULATED_OUTPUTS | DAILY
    stopwatch = Stopwatch()
    with stopwatch.phase("fit"):
        calculators = [
            nml.UnivariateDriftCalculator(features, **DAILY).fit(reference),
            nml.DataReconstructionDriftCalculator(features, **DAILY).fit(reference),
            nml.PerformanceCalculator(**scoring).fit(reference),
        ]
        estimator = nml.CBPE(**scoring).fit(reference)
    for calculator in calculators:
        calculator.calculate(analysis)
    estimator.estimate(analysis)
    return {"fit_seconds": stopwatch.seconds["fit"][0]}


def daily_alerts(path, features, reference_end):
    """For each day: does its default univariate method alert on any feature?"""
    reference, analysis = _split_simulated_log(path, reference_end)
    result = nml.UnivariateDriftCalculator(features, **DAILY).fit(reference).calculate(analysis)
    return {"any_column": _analysis(result, "alert").any(axis=1).tolist()}


def alerts_by_day(reference_path, paths):
    """For each table, and each day of its `ts`: does the default univariate method alert on any other column?"""
    reference = pd.read_parquet(reference_path)

    @cache
    def calculator(*columns):
        return nml.UnivariateDriftCalculator(list(columns), timestamp_column_name="ts", chunk_period="D").fit(reference)

    alerts = []
    for table in map(pd.read_parquet, paths):
        # A calculator adds each result to those before it.
        result = deepcopy(calculator(*table.columns.drop("ts"))).calculate(table)
        alerts.append(_analysis(result, "alert").any(axis=1).tolist())
    return {"alerts": alerts}


def estimate(reference_path, analysis_path, outputs, metrics, window_rows):
    """CBPE's estimate of each metric in each window of the analysis rows, which have no labels."""
    estimator = nml.CBPE(metrics=metrics, problem_type="classification_binary", chunk_size=window_rows, **outputs)
    result = estimator.fit(pd.read_parquet(reference_path)).estimate(pd.read_parquet(analysis_path))
    return {"estimates": _analysis(result, "value").to_dict("list")}
