"""Estimates of performance without labels, Driftloop's beside NannyML's CBPE: python -m benchmarks.estimates

The data is census_ma_employment.parquet, in the folder that BENCHMARK_DATA names: a model of employment in
Massachusetts (US Census Bureau; Ding et al., 2021; as packaged by NannyML). 2015 is the reference. The later years are
cut into windows of 2,000 rows, and neither tool is given their labels. Driftloop uses the features as well as the
scores; CBPE uses only the scores.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from benchmarks.harness import argument_parser, data_folder, print_header, print_row, scratch_folder
from benchmarks.jobs import run_job
from tests.support import day, evaluate_until, write

WINDOW_ROWS = 2000
METRICS = ["accuracy", "roc_auc", "f1"]
SCORE, PREDICTION, LABEL = "predicted_probability", "prediction", "employed"
BOOTSTRAP_DRAWS = 10_000


def load_census():
    """The reference rows, and the later rows that fill whole windows. Each has its window's number in `window`."""
    census = pd.read_parquet(data_folder() / "census_ma_employment.parquet").drop(columns=["id", "year"])
    is_reference = census.pop("partition") == "reference"
    reference, analysis = census[is_reference], census[~is_reference]
    analysis = analysis[: len(analysis) // WINDOW_ROWS * WINDOW_ROWS]
    return [rows.assign(window=np.arange(len(rows)) // WINDOW_ROWS) for rows in (reference, analysis)]


def realised_metrics(rows):
    return {
        "accuracy": accuracy_score(rows[LABEL], rows[PREDICTION]),
        "roc_auc": roc_auc_score(rows[LABEL], rows[SCORE]),
        "f1": f1_score(rows[LABEL], rows[PREDICTION]),
    }


def driftloop_estimates(folder, reference, unlabelled):
    """Monitor the rows with one window to a day."""
    reference_days = reference["window"].max() + 1
    log = pd.concat([reference, unlabelled.assign(window=unlabelled["window"] + reference_days)])
    days = log.pop("window")
    path = write(
        folder,
        log.assign(ts=day(0) + pd.to_timedelta(days, unit="D")),
        model={"task": "binary", "score": SCORE, "prediction": PREDICTION},
        labels={"column": LABEL},
        reference={"start": f"{day(0):%F}", "end": f"{day(int(reference_days)):%F}"},
    )
    views = evaluate_until(path, int(days.max()) + 1)
    return pd.DataFrame({metric: views.metric(f"estimated_{metric}")["value"].to_numpy() for metric in METRICS})


def cbpe_estimates(folder, reference, unlabelled):
    reference.to_parquet(folder / "reference.parquet", index=False)
    unlabelled.to_parquet(folder / "analysis.parquet", index=False)
    result = run_job(
        "nannyml",
        "estimate",
        reference_path=folder / "reference.parquet",
        analysis_path=folder / "analysis.parquet",
        outputs={"y_pred_proba": SCORE, "y_pred": PREDICTION, "y_true": LABEL},
        metrics=METRICS,
        window_rows=WINDOW_ROWS,
    )
    return pd.DataFrame(result["estimates"])


def format_error_ratio(our_errors, their_errors):
    """The ratio of mean errors, with a 95% interval from resampling the windows as if they were independent."""
    draws = np.random.default_rng(0).integers(len(our_errors), size=(BOOTSTRAP_DRAWS, len(our_errors)))
    ratios = our_errors[draws].mean(axis=1) / their_errors[draws].mean(axis=1)
    low, high = np.quantile(ratios, [0.025, 0.975])
    return f"{our_errors.mean() / their_errors.mean():.2f} ({low:.2f} to {high:.2f})"


def main():
    argument_parser(__doc__).parse_args()
    reference, analysis = load_census()
    unlabelled = analysis.drop(columns=LABEL)
    with scratch_folder() as folder:
        driftloop = driftloop_estimates(folder, reference, unlabelled)
        cbpe = cbpe_estimates(folder, reference, unlabelled)
    realised = pd.DataFrame([realised_metrics(rows) for _, rows in analysis.groupby("window")])
    no_change = realised_metrics(reference)

    print_header(
        f"Mean absolute error against the realised metric, over {len(realised)} windows of {WINDOW_ROWS:,} rows.",
        *("Metric", "Assuming no change", "NannyML's CBPE", "Driftloop", "Driftloop's over CBPE's (95% interval)"),
    )
    for metric in METRICS:
        estimates = [no_change[metric], cbpe[metric].to_numpy(), driftloop[metric].to_numpy()]
        errors = [np.abs(estimate - realised[metric].to_numpy()) for estimate in estimates]
        _, cbpe_errors, our_errors = errors
        print_row(metric, *(f"{error.mean():.4f}" for error in errors), format_error_ratio(our_errors, cbpe_errors))


if __name__ == "__main__":
    main()
