"""NannyML's side of each benchmark."""

import nannyml as nml
import pandas as pd

from benchmarks.jobs import timed

OUTPUTS = {"y_pred": "declined", "y_pred_proba": "risk", "y_true": "defaulted"}


def _fitted(reference):
    return nml.UnivariateDriftCalculator(
        column_names=list(reference),
        continuous_methods=["kolmogorov_smirnov", "jensen_shannon", "wasserstein", "hellinger"],
        categorical_methods=["chi2", "jensen_shannon", "l_infinity", "hellinger"],
        chunk_number=1,
    ).fit(reference)


def compare(reference, current, repeats):
    calculator, rows = _fitted(pd.read_parquet(reference)), pd.read_parquet(current)
    seconds, result = timed(lambda: calculator.calculate(rows), repeats)
    found = result.filter(period="analysis").to_df()
    names = {"ks": "kolmogorov_smirnov", "wasserstein": "wasserstein"}
    return {"seconds": seconds} | {ours: float(found["n0", name, "value"].iloc[0]) for ours, name in names.items()}


def window(reference, url, query):
    import psycopg2

    calculator = _fitted(pd.read_parquet(reference).drop(columns="ts"))
    return {"seconds": timed(lambda: calculator.calculate(pd.read_sql(query, psycopg2.connect(url))))[0]}


def _split(path, reference_end):
    frame = pd.read_parquet(path).drop(columns="known_at")
    frame["at"] = frame["at"].dt.tz_localize(None)
    features = [name for name in frame if name not in ("at", *OUTPUTS.values())]
    return frame[frame["at"] < reference_end], frame[frame["at"] >= reference_end], features


def catch_up(path, reference_end):
    (reference, rest, features), daily = (
        _split(path, reference_end),
        {"timestamp_column_name": "at", "chunk_period": "D"},
    )
    scoring = {"metrics": ["roc_auc", "accuracy", "f1"], "problem_type": "classification_binary"} | OUTPUTS | daily
    for calculator in (
        nml.UnivariateDriftCalculator(features, **daily),
        nml.DataReconstructionDriftCalculator(features, **daily),
        nml.PerformanceCalculator(**scoring),
    ):
        calculator.fit(reference).calculate(rest)
    nml.CBPE(**scoring).fit(reference).estimate(rest)


def quiet(path, reference_end):
    reference, rest, features = _split(path, reference_end)
    calculator = nml.UnivariateDriftCalculator(features, timestamp_column_name="at", chunk_period="D").fit(reference)
    found = calculator.calculate(rest).filter(period="analysis").to_df()
    return {"alerts": found.xs("alert", axis=1, level=2).any(axis=1).tolist()}
