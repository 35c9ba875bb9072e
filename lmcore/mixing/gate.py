"""The gate: mixture weights as a small learned function of the history.

With x the standardised features and s_k the support of distribution k,

    z = max(0, x A + a) B + b        g_k = s_k exp(z_k) / sum_j s_j exp(z_j)

and the weights are `trust` g, with the remaining 1 - `trust` going to the base.
"""

from dataclasses import dataclass

import numpy as np

from lmcore.base.calls import Call, in_place, run_calls
from lmcore.base.kernels import unchecked_kernel
from lmcore.storage.stored import Stored, require

LOGIT_LIMIT = 30


@dataclass(eq=False, repr=False)
class Gate(Stored, kind="gate"):
    """The fitted network. The equation above has A, a as `hidden_*` and B, b as `output_*`."""

    feature_range: np.ndarray
    """The lowest and highest value of each feature in fitting. The gate does not extrapolate."""
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray
    trust: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hidden_weights, np.float32, None, None)
        features, hidden = self.hidden_weights.shape
        require(self.feature_range, np.float32, 2, features)
        require(self.hidden_bias, np.float32, hidden)
        require(self.output_bias, np.float32, None)
        require(self.output_weights, np.float32, hidden, len(self.output_bias))
        if not 0 <= self.trust <= 1:
            raise ValueError("a gate's trust lies between 0 and 1")

    def weights(self, features: np.ndarray, support: np.ndarray) -> np.ndarray:
        """A row of weights that sums to 1 for each history. Column 0 is the base's."""
        inputs = np.asarray(features, np.float32, "C"), np.asarray(support, np.float32, "C")
        weights = np.empty(inputs[1].shape)
        run_calls([self.call(*inputs, weights)])
        return weights

    def call(self, features: np.ndarray, support: np.ndarray, weights: np.ndarray) -> Call:
        """The kernel call that fills `weights`."""
        expected = len(self.hidden_weights), len(self.output_bias)
        if (features.shape, support.shape) != tuple((len(features), n) for n in expected):
            raise ValueError("the parts give other columns than the gate was fitted on")
        layers = self.hidden_weights, self.hidden_bias, self.output_weights, self.output_bias
        room = np.empty(sum(expected) + len(self.hidden_bias), np.float32)
        trust = float(self.trust)
        return _weights, features, support, self.feature_range, *layers, trust, room, weights


@in_place
@unchecked_kernel
def _weights(
    features: np.ndarray,
    support: np.ndarray,
    limits: np.ndarray,
    hidden_weights: np.ndarray,
    hidden_bias: np.ndarray,
    output_weights: np.ndarray,
    output_bias: np.ndarray,
    trust: float,
    room: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Row by row, so that a history's weights do not depend on the batch that it came in."""
    first, last = len(hidden_weights), len(hidden_weights) + len(hidden_bias)
    inputs, hidden, logits = room[:first], room[first:last], room[last:]
    for i in range(len(features)):
        for f in range(len(inputs)):
            inputs[f] = min(max(features[i, f], limits[0, f]), limits[1, f])
        _layer(inputs, hidden_weights, hidden_bias, hidden)
        for unit in range(len(hidden)):
            hidden[unit] = max(hidden[unit], np.float32(0))
        _layer(hidden, output_weights, output_bias, logits)
        total = 0.0
        for k in range(len(logits)):
            logit = min(max(logits[k], np.float32(-LOGIT_LIMIT)), np.float32(LOGIT_LIMIT))
            weights[i, k] = support[i, k] * np.exp(logit) if support[i, k] else 0.0
            total += weights[i, k]
        for k in range(len(logits)):
            weights[i, k] *= trust / total
        weights[i, 0] += 1 - trust


@in_place
@unchecked_kernel
def _layer(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, outputs: np.ndarray) -> None:
    """outputs = inputs @ weights + bias. Four inputs at a time spare most writes to memory."""
    for k in range(len(outputs)):
        outputs[k] = bias[k]
    whole = len(inputs) - len(inputs) % 4
    for f in range(0, whole, 4):
        a, b, c, d = inputs[f], inputs[f + 1], inputs[f + 2], inputs[f + 3]
        for k in range(len(outputs)):
            outputs[k] += (a * weights[f, k] + b * weights[f + 1, k]) + (
                c * weights[f + 2, k] + d * weights[f + 3, k]
            )
    for f in range(whole, len(inputs)):
        for k in range(len(outputs)):
            outputs[k] += inputs[f] * weights[f, k]
