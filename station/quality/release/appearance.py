"""Fits the missing appearance checks on a release's good parts, and runs the damage test on those parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from station.config import StationContext
from station.domain import Array, InspectionResult, Verdict
from station.inspection import OfflineRecipe, PartImages
from station.quality.appearance.fitting import MAX_FIT_IMAGES, AppearanceFit, fit_appearance_check
from station.quality.appearance.regions import GoodRegion, good_regions_in
from station.quality.appearance.statistics import FIT_FOLDS
from station.quality.damage.damage_test import DamageTestResult, GoodPart, run_damage_test
from station.quality.release.parts import ReleasePart, has_real_camera
from station.quality.release.replay import ReplayedPart
from station.recipe import LoadedRecipe, Region, View, example_appearance, released_appearance_path
from station.system import ProgressListener
from station.vision.appearance import AppearanceFile
from station.vision.calibration import ShadingCorrection

_ENOUGH_CONFIRMED = 30
_KEPT_BACK = 30
"""Just enough parts to show the usual aim for false rejects."""


@dataclass(frozen=True)
class NewAppearanceCheck:
    """A check that this release has fitted. `unconfirmed` counts its parts that only the line has called good."""

    view: str
    region: str
    file: AppearanceFile
    fit: AppearanceFit
    unconfirmed: int

    def as_json(self) -> dict[str, object]:
        counts = {"images": self.fit.images, "stopped": self.fit.stopped, "unconfirmed": self.unconfirmed}
        return {"view": self.view, "region": self.region, **counts, "outliers": self.fit.outliers}


def regions_to_fit(context: StationContext, loaded_recipe: LoadedRecipe, *, again: bool) -> list[tuple[View, Region]]:
    """The check of a shipped example counts as missing, because it has never seen this station's real cameras."""
    regions = loaded_recipe.recipe.regions
    examples = [files.appearance for files in loaded_recipe.models.values() if files.manifest.example]
    examples += [example_appearance(*each) for each in regions]
    unfit = {file.sha256 for file in examples if file} if has_real_camera(context, loaded_recipe) else set()
    checks = ((each, loaded_recipe.appearance_of(*each)) for each in regions)
    return [each for each, check in checks if again or not check or check.sha256 in unfit]


def fit_checks(
    context: StationContext,
    loaded_recipe: LoadedRecipe,
    regions: Sequence[tuple[View, Region]],
    parts: Sequence[ReplayedPart],
    progress: ProgressListener,
) -> list[NewAppearanceCheck]:
    """A region with too few good images gets no check."""
    progress.begin("Fitting the appearance check", len(regions))
    checks, unconfirmed = [], sum(not part.source.good for part in parts)
    for view, region in regions:
        shading = ShadingCorrection.of(loaded_recipe.calibration_of(view), view)
        good: list[GoodRegion] = []
        for part in parts:
            if images := PartImages({view.name: part.source.files[view.name]}).read_or_none([view]):
                names = part.physical_part, part.source.name
                good += good_regions_in(images[view.name], *names, view, region, shading, part.positions)
        if len(good) >= FIT_FOLDS:
            fit = fit_appearance_check(good)
            path = released_appearance_path(context.folder, loaded_recipe.name, view, region)
            file = AppearanceFile.new(path, fit.check.to_bytes())
            checks.append(NewAppearanceCheck(view.name, region.name, file, fit, unconfirmed))
        progress.advance()
    return checks


def with_checks(loaded_recipe: LoadedRecipe, checks: Sequence[NewAppearanceCheck]) -> LoadedRecipe:
    new = {(check.view, check.region): check.file for check in checks}
    return replace(loaded_recipe, appearances={**loaded_recipe.appearances, **new})


def damage_test(
    replayed: Sequence[ReplayedPart], recipe: OfflineRecipe, progress: ProgressListener
) -> DamageTestResult | None:
    """None if no part is accepted."""
    accepted = [part for part in replayed if part.accepted and part.source.good is not False]
    views = recipe.loaded_recipe.recipe.views

    def inspect(source: ReleasePart, images: Mapping[str, Array]) -> InspectionResult:
        """A bad neighbour in the frame must not count as caught damage."""
        return source.own_result(recipe.inspect(images, source.plc_serial))

    parts = [
        GoodPart(partial(part.source.read_or_none, views), [partial(inspect, part.source)], part.positions)
        for part in accepted
    ]
    return run_damage_test(recipe.loaded_recipe, parts, progress)[0] if parts else None


def parts_to_fit_on(replayed: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """The parts that a person has called good. If those are few, also the stored parts that the line accepted.

    If they are many, some physical parts are kept back, to count the false rejects on.
    """
    inspected = [part for part in replayed if not part.result.reason.is_fault]
    parts = [part for part in inspected if part.source.good]
    if len(parts) < _ENOUGH_CONFIRMED:
        stored = (part for part in inspected if part.source.good is None and part.source.recorded == Verdict.ACCEPT)
        parts += [part for part in stored if part.accepted]
    parts.sort(key=lambda part: part.digest)  # a fixed order that looks random
    confirmed = {part.physical_part for part in parts if part.source.good}
    unseen = list(dict.fromkeys(part.physical_part for part in parts if part.source.good and not part.seen))
    kept_back = set(unseen[: max(_KEPT_BACK, len(unseen) // 4)]) if len(confirmed) >= 2 * _KEPT_BACK else set()
    return [part for part in parts if part.physical_part not in kept_back][:MAX_FIT_IMAGES]
