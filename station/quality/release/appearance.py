"""What a release does with its good parts: it fits the missing appearance checks, and runs the damage test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from station.core.appearance import AppearanceFile, released_file
from station.core.config import Site
from station.core.judgement import Verdict
from station.core.product import Product
from station.core.progress import Watcher
from station.core.recipe import Region, View
from station.quality.appearance.fitting import FOLDS, MOST_IMAGES, Fit, fit_check
from station.quality.appearance.regions import GoodRegion, good_regions
from station.quality.damage.trial import DamageTest, GoodPart, run_damage_test
from station.quality.release.parts import has_real_camera
from station.quality.release.replay import Replayed, Replayer, frames_of
from station.vision.correction import Shading

_ENOUGH_CONFIRMED = 30

Place = tuple[View, Region]


@dataclass(frozen=True)
class NewCheck:
    """`unconfirmed` counts the parts that it was fitted on, although only the line has called them good."""

    view: str
    region: str
    file: AppearanceFile
    fit: Fit
    unconfirmed: int

    def as_json(self) -> dict[str, object]:
        counts = {"images": self.fit.images, "stopped": self.fit.stopped, "unconfirmed": self.unconfirmed}
        return {"view": self.view, "region": self.region, **counts}


def places_to_fit(site: Site, product: Product, *, again: bool) -> list[Place]:
    """The check of a shipped example has never seen this station's real cameras."""
    examples = [files.appearance for files in product.models.values() if files.manifest.example]
    unfit = [None, *(examples if has_real_camera(site, product) else ())]
    places = ((view, region) for view in product.recipe.views for region in view.regions)
    return [place for place in places if again or product.appearance_of(*place) in unfit]


def fit_checks(
    site: Site, product: Product, places: Sequence[Place], replayed: Sequence[Replayed], watcher: Watcher
) -> list[NewCheck]:
    """A place with too few good images gets no check."""
    parts = _good_parts(replayed)
    watcher.begin("Fitting", len(places))
    checks = []
    for view, region in places:
        shading = Shading.of(product.calibration_of(view), view)
        regions: list[GoodRegion] = []
        for part in parts:
            if frames := frames_of(replace(part.specimen, files={view.name: part.specimen.files[view.name]})):
                regions += good_regions(frames[view.name], part.specimen.part or part.digest, region, shading)
        if len(regions) >= FOLDS:
            fit = fit_check(regions)
            file = AppearanceFile.new(released_file(site.folder, product.name, view, region), fit.check.to_bytes())
            checks.append(NewCheck(view.name, region.name, file, fit, sum(not part.specimen.good for part in parts)))
        watcher.advance()
    return checks


def with_checks(product: Product, checks: Sequence[NewCheck]) -> Product:
    return replace(product, appearances={**product.appearances, **{(c.view, c.region): c.file for c in checks}})


def damage_test(replayed: Sequence[Replayed], replayer: Replayer, watcher: Watcher) -> DamageTest | None:
    """None if no part is accepted."""
    accepted = [part for part in replayed if part.accepted and part.specimen.good is not False]
    parts = [GoodPart(partial(frames_of, part.specimen), [replayer.judge]) for part in accepted]
    return run_damage_test(replayer.product, parts, watcher)[0] if parts else None


def _good_parts(replayed: Sequence[Replayed]) -> list[Replayed]:
    """Those that a person has called good. Where they are few, also the stored parts that the line accepted."""
    judged = [part for part in replayed if not part.judgement.reason.is_fault]
    parts = [part for part in judged if part.specimen.good]
    if len(parts) < _ENOUGH_CONFIRMED:
        stored = (part for part in judged if part.specimen.good is None and part.specimen.recorded == Verdict.ACCEPT)
        parts += [part for part in stored if part.accepted]
    return [parts[n] for n in sorted(np.random.default_rng(0).permutation(len(parts))[:MOST_IMAGES])]
