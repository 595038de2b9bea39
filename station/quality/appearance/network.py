"""Trains the small network of an appearance check, with numpy alone."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.vision.appearance import CellNetwork

CELLS = 24
"""A training example is this many cells, of one good image or of one flaw."""

_HIDDEN, _BATCH, _RATE, _DECAY, _WARM_UP = 24, 48, 0.01, 0.01, 20
_HARD, _PLAIN, _SEARCHES = 16, 48, 4
_GOOD_WEIGHT, _FLAW_SOFTNESS = 2, 3


def train(good: Sequence[Array], flaws: Array, steps: int, rng: Generator) -> CellNetwork:
    """`good` holds each good image's (inputs, cells). `flaws` is (flaws, CELLS, inputs).

    An image scores as its worst cell does, so training keeps searching the good images for their worst cells.
    """
    plain = np.stack([inputs[:, rng.integers(inputs.shape[1], size=_PLAIN)].T for inputs in good])
    mean, spread = plain.mean((0, 1)), np.concatenate([plain[:, :CELLS], flaws]).std((0, 1)) + 0.02
    plain, flaws = (plain - mean) / spread, (flaws - mean) / spread
    hard = plain[:, : 2 * _HARD].copy()
    hidden_weights = rng.standard_normal((_HIDDEN, len(mean)), np.float32) / math.sqrt(len(mean))
    weights = rng.standard_normal(_HIDDEN, np.float32) / math.sqrt(_HIDDEN)
    network = CellNetwork(hidden_weights, np.zeros(_HIDDEN, np.float32), weights, np.zeros(1, np.float32))
    optimiser = _AdamW(list(vars(network).values()))
    searches = math.ceil(_SEARCHES * len(good) / steps)
    for step in range(steps):
        unscaled = _for_unscaled_inputs(network, mean, spread)
        for search in range(step * searches, (step + 1) * searches):
            lap, image = divmod(search, len(good))
            worst = np.argpartition(-unscaled.logits(good[image]), _HARD - 1)[:_HARD]
            # The last lap's cells stay too, or the network would swing between two sets of mistakes.
            hard[image, lap % 2 :: 2] = (good[image][:, worst].T - mean) / spread
        images = rng.integers(len(good), size=(_BATCH, 1))
        some_hard = hard[images, rng.integers(2 * _HARD, size=(_BATCH, _HARD))]
        some_plain = plain[images, rng.integers(_PLAIN, size=(_BATCH, CELLS - _HARD))]
        batch = np.concatenate(
            [np.concatenate([some_hard, some_plain], 1), flaws[rng.integers(len(flaws), size=_BATCH)]]
        )
        optimiser.step(_gradients(network, batch), _RATE * min(1, (step + 1) / _WARM_UP) * (1 - step / steps))
    return _for_unscaled_inputs(network, mean, spread)


def averaged(networks: Sequence[CellNetwork]) -> CellNetwork:
    """One network whose logits are the mean of theirs."""
    return CellNetwork(
        np.concatenate([each.hidden_weights for each in networks]),
        np.concatenate([each.hidden_bias for each in networks]),
        np.concatenate([each.weights for each in networks]) / len(networks),
        np.mean([each.bias for each in networks], 0),
    )


def _for_unscaled_inputs(network: CellNetwork, mean: Array, spread: Array) -> CellNetwork:
    weights = network.hidden_weights / spread
    return CellNetwork(weights, network.hidden_bias - weights @ mean, network.weights, network.bias)


def _gradients(network: CellNetwork, batch: Array) -> list[Array]:
    """Of the cross-entropy of each example's soft maximum. The first half of the batch is good.

    A flaw's maximum is the softer one, so that the network learns more of a flaw than its plainest cell.
    """
    cells = batch.reshape(-1, batch.shape[2])
    hidden = np.maximum(cells @ network.hidden_weights.T + network.hidden_bias, 0)
    logits = (hidden @ network.weights + network.bias).reshape(-1, CELLS)
    flawed = np.repeat(np.array([[0], [1]], np.float32), _BATCH, 0)
    softness, peak = 1 + (_FLAW_SOFTNESS - 1) * flawed, logits.max(1, keepdims=True)
    shares = np.exp(((logits - peak) / softness).clip(-20))
    chance = 1 / (1 + np.exp(-(peak + softness * np.log(shares.mean(1, keepdims=True))).clip(-20, 20)))
    error = (chance - flawed) * (_GOOD_WEIGHT + (1 - _GOOD_WEIGHT) * flawed) / len(batch)
    by_logit = (error * shares / shares.sum(1, keepdims=True)).ravel()
    by_hidden = np.outer(by_logit, network.weights) * (hidden > 0)
    return [by_hidden.T @ cells, by_hidden.sum(0), by_logit @ hidden, by_logit.sum(keepdims=True)]


class _AdamW:
    """The AdamW optimiser. It changes the parameters in place."""

    def __init__(self, parameters: Sequence[Array]) -> None:
        self._parameters, self._steps = parameters, 0
        self._means = [np.zeros_like(each) for each in parameters]
        self._squares = [np.zeros_like(each) for each in parameters]

    def step(self, gradients: Sequence[Array], rate: float) -> None:
        self._steps += 1
        for value, gradient, mean, square in zip(self._parameters, gradients, self._means, self._squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            value -= rate * (mean / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8) + _DECAY * value)
