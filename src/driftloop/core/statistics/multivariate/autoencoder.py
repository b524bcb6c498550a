"""How badly a small neural network, trained to squeeze the reference's rows, rebuilds a window's."""

import warnings

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.multivariate.row_detector import RowDetector


class Autoencoder(RowDetector):
    metric = "reconstruction_error"

    @classmethod
    def learn(cls, rows: Floats) -> Fitted:
        from sklearn.neural_network import MLPRegressor

        # As wide at the waist as the directions that hold most of the variance, so that it must use the correlations.
        variances = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
        waist = min(int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1, rows.shape[1] - 1, 48)
        hidden = min(2 * rows.shape[1] + 8, 96)
        network = MLPRegressor(
            hidden_layer_sizes=(hidden, waist, hidden),
            activation="tanh",
            learning_rate_init=0.005,
            max_iter=15,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore"):  # a fixed number of passes is intended
            network.fit(rows, rows)
        layers = zip(network.coefs_, network.intercepts_, strict=True)
        return {f"layer{index}": np.vstack(layer) for index, layer in enumerate(layers)}

    @classmethod
    def score(cls, model: Fitted, rows: Floats) -> tuple[Floats, Floats]:
        signal = rows
        for index in range(len(model)):
            layer = model[f"layer{index}"]
            signal = (np.tanh(signal) if index else signal) @ layer[:-1] + layer[-1]
        errors = (signal - rows) ** 2
        return np.sqrt(errors.mean(1)), errors
