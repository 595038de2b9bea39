"""What a release does with its good parts: it fits the missing appearance checks, and runs the damage test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from station.config.station_file import StationContext
from station.domain.result import Verdict
from station.quality.appearance.fitting import MAX_FIT_IMAGES, AppearanceFit, fit_appearance_check
from station.quality.appearance.regions import GoodRegion, good_regions
from station.quality.appearance.statistics import FIT_FOLDS
from station.quality.damage.damage_test import DamageTestResult, GoodPart, run_damage_test
from station.quality.release.parts import has_real_camera
from station.quality.release.replay import ReplayedPart, Replayer, frames_of
from station.recipe.appearance_files import released_appearance_path
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Region, View
from station.system.progress import ProgressListener
from station.vision.appearance.file import AppearanceFile
from station.vision.calibration.shading import ShadingCorrection

_ENOUGH_CONFIRMED = 30
_KEPT_BACK = 30
"""Just enough parts to show the usual aim for false rejects."""

Place = tuple[View, Region]


@dataclass(frozen=True)
class NewAppearanceCheck:
    """`unconfirmed` counts the parts that it was fitted on, although only the line has called them good."""

    view: str
    region: str
    file: AppearanceFile
    fit: AppearanceFit
    unconfirmed: int

    def as_json(self) -> dict[str, object]:
        counts = {"images": self.fit.images, "stopped": self.fit.stopped, "unconfirmed": self.unconfirmed}
        return {"view": self.view, "region": self.region, **counts, "outliers": self.fit.outliers}


def places_to_fit(context: StationContext, loaded_recipe: LoadedRecipe, *, again: bool) -> list[Place]:
    """The check of a shipped example has never seen this station's real cameras."""
    examples = [files.appearance for files in loaded_recipe.models.values() if files.manifest.example]
    unfit = [None, *(examples if has_real_camera(context, loaded_recipe) else ())]
    places = ((view, region) for view in loaded_recipe.recipe.views for region in view.regions)
    return [place for place in places if again or loaded_recipe.appearance_of(*place) in unfit]


def fit_checks(
    context: StationContext,
    loaded_recipe: LoadedRecipe,
    places: Sequence[Place],
    parts: Sequence[ReplayedPart],
    progress: ProgressListener,
) -> list[NewAppearanceCheck]:
    """A place with too few good images gets no check."""
    progress.begin("Fitting the appearance check", len(places))
    checks = []
    for view, region in places:
        shading = ShadingCorrection.of(loaded_recipe.calibration_of(view), view)
        regions: list[GoodRegion] = []
        for part in parts:
            if frames := frames_of(replace(part.source, files={view.name: part.source.files[view.name]})):
                regions += good_regions(frames[view.name], _physical_part(part), part.source.name, region, shading)
        if len(regions) >= FIT_FOLDS:
            fit = fit_appearance_check(regions)
            file = AppearanceFile.new(
                released_appearance_path(context.folder, loaded_recipe.name, view, region), fit.check.to_bytes()
            )
            checks.append(
                NewAppearanceCheck(view.name, region.name, file, fit, sum(not part.source.good for part in parts))
            )
        progress.advance()
    return checks


def with_checks(loaded_recipe: LoadedRecipe, checks: Sequence[NewAppearanceCheck]) -> LoadedRecipe:
    return replace(
        loaded_recipe, appearances={**loaded_recipe.appearances, **{(c.view, c.region): c.file for c in checks}}
    )


def damage_test(
    replayed: Sequence[ReplayedPart], replayer: Replayer, progress: ProgressListener
) -> DamageTestResult | None:
    """None if no part is accepted."""
    accepted = [part for part in replayed if part.accepted and part.source.good is not False]
    parts = [GoodPart(partial(frames_of, part.source), [replayer.judge]) for part in accepted]
    return run_damage_test(replayer.loaded_recipe, parts, progress)[0] if parts else None


def parts_to_fit_on(replayed: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Those that a person has called good. Where they are few, also the stored parts that the line accepted.

    Where they are many, some physical parts are kept back, to count the false rejects on.
    """
    judged = [part for part in replayed if not part.result.reason.is_fault]
    parts = [part for part in judged if part.source.good]
    if len(parts) < _ENOUGH_CONFIRMED:
        stored = (part for part in judged if part.source.good is None and part.source.recorded == Verdict.ACCEPT)
        parts += [part for part in stored if part.accepted]
    parts.sort(key=lambda part: part.digest)  # which mixes them
    confirmed = {_physical_part(part) for part in parts if part.source.good}
    unseen = list(dict.fromkeys(_physical_part(part) for part in parts if part.source.good and not part.seen))
    kept_back = set(unseen[: max(_KEPT_BACK, len(unseen) // 4)]) if len(confirmed) >= 2 * _KEPT_BACK else set()
    return [part for part in parts if _physical_part(part) not in kept_back][:MAX_FIT_IMAGES]


def as_seen(replayed: Sequence[ReplayedPart], fitted_on: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """A part that a check was fitted on is no evidence of its false rejects."""
    names = set(map(_physical_part, fitted_on))
    return [replace(part, seen=True) if _physical_part(part) in names else part for part in replayed]


def _physical_part(part: ReplayedPart) -> str:
    return part.source.part or part.digest
