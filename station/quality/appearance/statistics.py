"""The statistics of good parts' features: how they vary, how far unseen ones differ, and which are outliers."""

from collections.abc import Iterable, Sequence

import numpy as np

from station.domain import Array
from station.vision.appearance import FeatureSpread, FeatureVariation, compare_features, smooth_cells

FIT_FOLDS = 3

_COMPONENTS = 24
_TYPICAL_PERCENT = 80


def variation_of(features: Array) -> FeatureVariation:
    mean = features.mean(0)
    scale = (features - mean).std((0, 2, 3))[:, None, None] + 0.01
    deviations = ((features - mean) / scale).reshape(len(features), -1)
    # There are far fewer images than values in one, so the components come from the products of the images.
    strengths, mixes = np.linalg.eigh(deviations @ deviations.T)
    count = min(_COMPONENTS, max(1, len(features) // 3))
    components = mixes[:, -count:].T @ deviations / np.sqrt(strengths[-count:, None].clip(0) + 1e-3)
    return FeatureVariation(mean, scale, components)


def spread_of(features: Array, variations: Sequence[FeatureVariation]) -> FeatureSpread:
    """Each image comes with a variation that was fitted without its part."""
    unexplained = np.stack([each.unexplained(own) for own, each in zip(features, variations, strict=True)])
    variance = np.square(unexplained).mean(0)
    floor = 0.05 * np.median(variance, (1, 2), keepdims=True) + 1e-4
    cells = np.sqrt((variance + smooth_cells(variance, 3)) / 2 + floor)
    local = _whitening(smooth_cells(each / cells, 3).reshape(len(cells), -1) for each in unexplained)
    overall = _whitening(
        (own - each.mean).mean((1, 2))[:, None] for own, each in zip(features, variations, strict=True)
    )
    from_border = [np.minimum(index, index[::-1, ::-1]) for index in np.indices(cells.shape[1:])]
    mean, brightness, texture = features.mean(0), 0, 3
    context = [*np.exp(np.divide(from_border, -2)), *mean[[brightness, texture]], *np.log(cells[[brightness, texture]])]
    return FeatureSpread(cells, local, overall, np.array(context, np.float32))


def _whitening(samples: Iterable[Array]) -> Array:
    """The matrix that gives columns like these a spread of 1 in every direction."""
    variances, axes = np.linalg.eigh(np.mean([each @ each.T / each.shape[1] for each in samples], 0, np.float64))
    return np.asarray((axes / np.sqrt(variances.clip(0) + 0.002 * variances.mean() + 1e-6)).T, np.float32)


def distances_from_median(features: Array) -> Array:
    """Each image's largest squared distance from the median image. It is rough, but outliers cannot hide each other."""
    deviations = np.abs(features - np.median(features, 0))
    usual = smooth_cells(np.median(deviations, 0), 3)
    usual += 0.2 * np.median(usual, (1, 2), keepdims=True) + 1e-3
    return np.array([smooth_cells(np.square(each / usual).mean(0), 3).max() for each in deviations])


def distances_from_typical(features: Array, from_median: Array, folds: Array) -> Array:
    """Each image's local distance from the most typical images of the other folds.

    A fit on all images would learn a damaged part that lies among the good ones, and then find nothing odd in it.
    """
    typical = from_median <= np.percentile(from_median, _TYPICAL_PERCENT)
    if len(set(folds[typical])) < 2:  # one part has nearly all the images, so there is nothing to compare it with
        return np.zeros(len(features))
    variations = [variation_of(features[typical & (folds != fold)]) for fold in range(FIT_FOLDS)]
    spread = spread_of(features[typical], [variations[fold] for fold in folds[typical]])
    pairs = zip(features, folds, strict=True)
    return np.array([compare_features(each, variations[fold], spread).local.max() for each, fold in pairs])
