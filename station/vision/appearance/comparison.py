"""Comparing a region's features with those of good parts."""

from dataclasses import dataclass

import numpy as np

from station.domain import Array, as_grey
from station.vision.appearance.features import cell_means, describe, describe_colour, smooth_cells

_REFILLS = 3


@dataclass(frozen=True, eq=False)
class FeatureComparison:
    """How one region differs from the good parts. `inputs` go to the network. A good part has distances near 1.

    `local` is the distance from good parts around each cell, and `overall` is that of the region as a whole.
    """

    inputs: Array
    local: Array
    overall: float


@dataclass(frozen=True, eq=False)
class FeatureVariation:
    """The mean features of good parts, and the principal components of how they vary, in units of `scale`."""

    mean: Array
    scale: Array
    components: Array

    def unexplained(self, features: Array) -> Array:
        """What is left when the features are matched as well as the variation of good parts allows."""
        deviation = ((features - self.mean) / self.scale).ravel()
        return np.asarray(deviation - (self.components @ deviation) @ self.components).reshape(features.shape)

    def filled(self, features: Array, skipped: Array) -> Array:
        """The features with the skipped cells as they would be on a good part that matches the other cells."""
        features = np.where(skipped, self.mean, features)
        for _ in range(_REFILLS):
            features -= skipped * self.scale * self.unexplained(features)
        return features


@dataclass(frozen=True, eq=False)
class FeatureSpread:
    """How far unseen good parts differ: in each feature of each cell, and as whitening matrices across the features.

    `context` tells the network what kind of place each cell is.
    """

    cells: Array
    local: Array
    overall: Array
    context: Array


def appearance_features(image: Array, template: Array, skipped: Array | None) -> Array:
    """`template` is the mean good region, with a mean of 1. The skipped cells do not count towards the brightness."""
    grey = as_grey(image)
    if skipped is None or skipped.all():
        brightness = max(1, float(grey[::3, ::3].mean(dtype=np.float32)))
    else:
        brightness = max(1, float(cell_means(grey)[~skipped].sum() / (template[~skipped].sum() + 1e-3)))
    features = describe(grey, brightness)
    return features if image.ndim == 2 else np.concatenate([features, describe_colour(image, brightness)])


def compare_features(features: Array, variation: FeatureVariation, spread: FeatureSpread) -> FeatureComparison:
    count = len(features)
    deviation = variation.unexplained(features) / spread.cells
    local = _length(spread.local @ smooth_cells(deviation, 3).reshape(count, -1)).reshape(features.shape[1:])
    overall = _length(spread.overall @ (features - variation.mean).reshape(count, -1).mean(1))
    # A network is unreliable far outside the values that it was trained on, so large deviations are compressed.
    both = np.concatenate([deviation / np.sqrt(1 + np.abs(deviation) / 4), features])
    near = smooth_cells(np.concatenate([both, np.abs(both[:count])]), 3)
    inputs = np.concatenate([both, near, smooth_cells(both, 7), np.log(local + 0.5)[None], spread.context])
    return FeatureComparison(inputs.reshape(len(inputs), -1), local, float(overall))


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.square(vectors).mean(0)))
