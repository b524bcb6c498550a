"""The reconstruction error of a small neural network."""

import warnings

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.multivariate.row_detector import RowDetector, RowScores

_BOTTLENECK_VARIANCE = 0.9
# These three bound the cost of fitting.
_MAX_BOTTLENECK = 48
_MAX_HIDDEN = 96
_EPOCHS = 15


class Autoencoder(RowDetector):
    """Detects rows that break the relations between features that held in the reference.

    Formula: a perceptron f, with three tanh layers of which the middle one is narrow, learns to reproduce the
    reference's encoded rows. `reconstruction_error` = the mean over rows x of the root mean square of f(x) - x.

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> x = np.random.default_rng(0).normal(size=4000)
    >>> show("autoencoder", reference={"x": x, "y": x}, window={"x": x, "y": x}, digits=0)  # doctest: +ELLIPSIS
    reconstruction_error = 0 ...
    >>> show("autoencoder", reference={"x": x, "y": x}, window={"x": x, "y": -x}, digits=0)  # doctest: +ELLIPSIS
    reconstruction_error = 1 ...
    """

    metric = "reconstruction_error"

    @classmethod
    def learn(cls, rows: Floats) -> Fitted:
        """Store each layer as its weights, with its biases as a last row."""
        from sklearn.neural_network import MLPRegressor

        hidden = min(2 * rows.shape[1] + 8, _MAX_HIDDEN)
        network = MLPRegressor(
            hidden_layer_sizes=(hidden, _bottleneck_width(rows), hidden),
            activation="tanh",
            learning_rate_init=0.005,
            max_iter=_EPOCHS,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore"):  # a fixed number of epochs is intended
            network.fit(rows, rows)
        layers = zip(network.coefs_, network.intercepts_, strict=True)
        return {f"layer{index}": np.vstack(layer) for index, layer in enumerate(layers)}

    @classmethod
    def score(cls, model: Fitted, rows: Floats) -> RowScores:
        *hidden_layers, output_layer = (model[f"layer{index}"] for index in range(len(model)))
        activations = rows
        for layer in hidden_layers:
            activations = np.tanh(_apply(layer, activations))
        squared_errors = (_apply(output_layer, activations) - rows) ** 2
        return RowScores(np.sqrt(squared_errors.mean(axis=1)), squared_errors)


def _bottleneck_width(rows: Floats) -> int:
    """The number of principal components that hold most of the variance, so the network must use the correlations."""
    variances = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
    components = int(np.searchsorted(np.cumsum(variances), _BOTTLENECK_VARIANCE * variances.sum())) + 1
    return min(components, rows.shape[1] - 1, _MAX_BOTTLENECK)


def _apply(layer: Floats, inputs: Floats) -> Floats:
    weights, biases = layer[:-1], layer[-1]
    return inputs @ weights + biases
