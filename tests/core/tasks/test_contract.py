"""What every task in the registry must do, with scikit-learn as the independent answer."""

from typing import get_args

import numpy as np
import pytest
from pytest import approx
from sklearn.base import clone

from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.metrics import NO_LABELS
from driftloop.core.tasks.registry import TASKS, Loss, TaskName
from driftloop.store import codec
from tests.core.performance.support import fit_schema
from tests.core.tasks.support import EXAMPLES, FEATURES, chunk_of, labelled_rows, metrics_of, serve

ROWS = 1_500  # few enough for the sketches behind ROC AUC to be exact


@pytest.fixture(scope="module", params=list(TASKS))
def example(request):
    return EXAMPLES[request.param]


@pytest.fixture(scope="module")
def task(example):
    return task_for(example.target)


@pytest.fixture(scope="module")
def model(example):
    training = labelled_rows(example, 500, seed=1)
    return clone(example.model).fit(training[FEATURES], training["label"])


@pytest.fixture(scope="module")
def log(example, model):
    return serve(model, labelled_rows(example, ROWS))


def values(metrics):
    return {metric.name: metric.value for metric in metrics}


def test_the_types_name_what_the_registry_holds():
    assert set(get_args(TaskName)) == set(TASKS)
    assert set(get_args(Loss)) == {loss for spec in TASKS.values() for loss in spec.losses}


def test_metrics_are_scikit_learns(example, task, log):
    measured, expected = values(metrics_of(task, log).values()), example.metrics(log)
    assert task.spec.headline_metric in expected
    expected |= {name: value for name, value in example.losses(log).items() if name in measured}
    assert {name: measured[name] for name in expected} == approx(expected)


def test_the_headline_metrics_standard_error_is_its_spread_between_samples(example, task, model):
    log = serve(model, labelled_rows(example, 100 * 200))
    outputs = task.read(chunk_of(log))
    samples = [task.metrics(task.accumulate(outputs.take(rows))) for rows in np.arange(len(log)).reshape(100, 200)]
    headlines = [metric for metrics in samples for metric in metrics if metric.name == task.spec.headline_metric]
    spread = np.std([metric.value for metric in headlines])
    assert np.mean([metric.standard_error for metric in headlines]) == approx(spread, rel=0.2)


def test_chunks_merge_and_survive_storage(task, log):
    first, second = (task.accumulate(task.read(chunk_of(part))) for part in (log[:400], log[400:]))
    merged = codec.decode(codec.encode(first), MetricAccumulator).merge(second)
    assert values(task.metrics(merged)) == approx(values(metrics_of(task, log).values()))


def test_a_weighted_row_counts_as_that_many(task, log):
    weights = np.arange(len(log)) % 3 + 1
    repeated = log.loc[log.index.repeat(weights)]
    assert values(metrics_of(task, log, weights).values()) == approx(values(metrics_of(task, repeated).values()))


def test_rows_without_a_label_or_outputs_are_left_out(task, log):
    no_label, no_outputs = log.index % 5 == 0, log.index % 7 == 0
    holed = log.assign(label=log["label"].mask(no_label))
    holed.loc[no_outputs, ["prediction", *task.target.scores.values()]] = None
    complete = log[~no_label & ~no_outputs]
    assert values(metrics_of(task, holed).values()) == approx(values(metrics_of(task, complete).values()))
    outputs = task.read(chunk_of(holed))
    assert outputs.has_label.tolist() == task.has_label(chunk_of(holed)).tolist() == (~no_label).tolist()
    for loss in task.spec.losses:
        assert np.isnan(task.row_losses(outputs, loss)).tolist() == (no_label | no_outputs).tolist()


def test_with_no_labels_the_same_metrics_say_why_they_have_no_value(task, log):
    for unlabelled in (log[:0], log.drop(columns="label")):
        metrics = metrics_of(task, unlabelled)
        assert list(metrics) == list(metrics_of(task, log))
        assert {metric.reason for metric in metrics.values()} == {NO_LABELS}


def test_row_losses_are_scikit_learns(example, task, log):
    outputs = task.read(chunk_of(log))
    assert {loss: task.row_losses(outputs, loss).mean() for loss in task.spec.losses} == approx(example.losses(log))
    assert task.default_loss(outputs) in task.spec.losses


def test_a_constant_guess_loses_what_a_dummy_model_does(example, task, log):
    outputs = task.read(chunk_of(log))
    for loss in task.spec.losses:
        dummy = clone(example.constant_models[loss]).fit(log[FEATURES], log["label"])
        assert task.constant_guess_loss(outputs, loss) == approx(example.losses(serve(dummy, log))[loss])


def test_a_model_gives_the_scores_that_it_logged(task, model, log):
    probabilities = model.predict_proba(log[FEATURES]) if hasattr(model, "predict_proba") else None
    scores = task.scores_from(probabilities, [str(name) for name in getattr(model, "classes_", [])])
    assert list(scores) == list(task.target.scores.values())
    for column, column_scores in scores.items():
        assert column_scores == approx(log[column].to_numpy())


def test_the_quick_model_beats_a_constant_guess(task, log):
    outputs, features = task.read(chunk_of(log)), log[FEATURES].to_numpy()
    test = outputs.take(np.arange(1000, ROWS))
    quick = task.quick_model_outputs(features[:1000], outputs.label[:1000], features[1000:], test)
    assert not np.array_equal(quick.prediction, test.prediction)
    loss = task.spec.prediction_loss
    assert task.row_losses(quick, loss).mean() < 0.7 * task.constant_guess_loss(test, loss)


def test_performance_is_estimated_without_labels_and_a_broken_model_shows_excess_loss(example, task, model):
    reference, later = (serve(model, labelled_rows(example, 4_000, seed)) for seed in (2, 3))
    chunk = chunk_of(reference)
    schema = fit_schema(chunk, numeric=FEATURES)
    fitted = PerformanceEstimator.fit(task, task.read(chunk), BinnedFeatures(schema, chunk))
    estimator = codec.decode(codec.encode(fitted), PerformanceEstimator)
    task, headline = estimator.task, task.spec.headline_metric

    unlabelled = chunk_of(later.drop(columns="label"))
    expected = estimator.expectations(task.read(unlabelled), BinnedFeatures(schema, unlabelled))
    estimates = values(task.metrics(task.accumulate_expected(task.read(unlabelled), expected)))
    assert estimates[headline] == approx(example.metrics(later)[headline], rel=0.04)

    sound, broken = (task.read(chunk_of(rows)) for rows in (later, later.assign(label=np.roll(later["label"], 1))))
    sound_scores, broken_scores = estimator.row_scores(sound, expected), estimator.row_scores(broken, expected)
    assert sound_scores.by_metric["excess_loss"].mean() == approx(0, abs=0.04)
    assert broken_scores.by_metric["excess_loss"].mean() > 0.15
    sound_errors = np.isin(task.error_codes(sound, sound_scores.comparison), (1, 2))
    broken_errors = np.isin(task.error_codes(broken, broken_scores.comparison), (1, 2))
    assert broken_errors.mean() > 1.5 * sound_errors.mean() > 0


def test_the_expected_loss_of_the_reference_is_its_loss(task, log):
    chunk = chunk_of(log)
    outputs, binned = task.read(chunk), BinnedFeatures(fit_schema(chunk, numeric=FEATURES), chunk)
    estimator = PerformanceEstimator.fit(task, outputs, binned)
    assert estimator.loss == task.default_loss(outputs)
    for loss in {estimator.loss, task.spec.prediction_loss}:
        expected = estimator.task.expected_losses(outputs, estimator.expectations(outputs, binned), loss)
        assert expected.mean() == approx(task.row_losses(outputs, loss).mean(), rel=0.05)
