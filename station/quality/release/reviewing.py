"""The steps of a release's review, in order: gather the parts, replay them, fit checks, and test drift and damage."""

from collections.abc import Sequence
from dataclasses import replace

from station.config import StationContext
from station.datasets import Sample
from station.datasets.scores import Proportion
from station.domain import Actor, InputError, InspectionResult, OperationError
from station.inspection import OfflineRecipe, Reinspection
from station.quality.release.aims import ReleaseAims
from station.quality.release.appearance import damage_test, fit_checks, parts_to_fit_on, regions_to_fit, with_checks
from station.quality.release.drift_limits import find_limits
from station.quality.release.drifted_parts import drifted_parts, moved_values
from station.quality.release.findings import left_out_text
from station.quality.release.known_bad import copy_bad_parts
from station.quality.release.other_product import other_products
from station.quality.release.parts import ReleasePart, bad_part_keys, gather_parts
from station.quality.release.replay import as_seen, distinct, replay_parts
from station.quality.release.review import ReleaseReview
from station.store import load_archived_recipe
from station.store.audit import Release, calibrations_measured_for, equipment_hash, failed_reviews_of
from station.system import ProgressListener


def review_recipe(
    context: StationContext,
    actor: Actor,
    candidate: OfflineRecipe,
    in_use: Release | None,
    samples: Sequence[Sample],
    aims: ReleaseAims,
    progress: ProgressListener,
    *,
    fit_again: bool,
) -> ReleaseReview:
    recipe = as_in_files = candidate.loaded_recipe
    not_copied = copy_bad_parts(context, actor, candidate)
    known_bad, gathered = bad_part_keys(context, recipe.name), gather_parts(context, recipe, samples)
    if not gathered.parts:
        problem = f"Recipe {recipe.name} has no parts to replay. Capture and sort some, and give them as --images."
        raise OperationError("nothing_to_replay", problem, *(left_out_text(*n) for n in (+gathered.left_out).items()))
    released, previous_problem = _open_release(context, in_use, candidate)
    regions, old_limits = regions_to_fit(context, recipe, again=fit_again), in_use.limits if in_use else ()
    # The parts that a new check may learn from are chosen without any check.
    first = candidate.with_recipe(recipe.without_appearance()) if regions else candidate

    def result_in_use(each: Reinspection[ReleasePart]) -> InspectionResult | None:
        return (
            each.result
            if released is first
            else released.inspect(each.images, each.part.plc_serial)
            if released
            else None
        )

    replayed = replay_parts(gathered.parts, first, result_in_use, progress)
    without_parts = {part.source for part in replayed if part.is_about_empty_nests}
    replayed = [part for part in replayed if part.source not in without_parts]
    other_parts, other_product_notes = other_products(replayed, old_limits, aims)
    replayed, checks = [part for part in replayed if part.source not in other_parts], []
    if regions:
        fitted_on, earlier = parts_to_fit_on(distinct(replayed)), {part.source: part.in_use for part in replayed}
        checks = fit_checks(context, recipe, regions, fitted_on, progress)
        candidate = candidate.with_recipe(recipe := with_checks(recipe, checks))
        again = replay_parts(list(earlier), candidate, lambda _: None, progress)
        replayed = as_seen([replace(part, in_use=earlier.get(part.source)) for part in again], fitted_on)
    # The parts in one good tray share the files of that tray.
    read = {id(part.files) for part in (*without_parts, *other_parts, *(each.source for each in replayed))}
    unread = [part for part in gathered.parts if id(part.files) not in read]
    gathered.left_out.update(unreadable=len(unread), other_product=len(other_parts), empty_nests=len(without_parts))

    recent = distinct([part for part in replayed if part.source.sets_limits])
    drifted = drifted_parts(recent, old_limits)
    steady = [part for part in recent if part not in drifted]
    limits, margins = find_limits(steady, candidate, progress)
    damage = damage_test(recent, candidate, progress)
    vanished = [part for part in recent if not all(file.is_file() for file in part.source.files.values())]
    bare = [view for view in recipe.recipe.views if recipe.calibration_of(view) is None]
    return ReleaseReview(
        loaded_recipe=recipe,
        file_version=as_in_files.version,
        equipment=equipment_hash(context, recipe),
        known_bad=known_bad,
        aims=aims,
        beside_line=candidate.beside_line,
        replayed=replayed,
        left_out=+gathered.left_out,
        other_products=other_product_notes,
        missing=[*gathered.missing, *(part.name for part in unread if part.known_bad or part.is_marked_bad)],
        not_copied=not_copied,
        foreign=gathered.foreign,
        unused_calibrations={v.name: names for v in bare if (names := calibrations_measured_for(context, v))},
        previous=released.loaded_recipe.version if released else None,
        previous_problem=previous_problem,
        failures=failed_reviews_of(context, recipe),
        limits=limits,
        margins=margins,
        drifted=len(drifted),
        moved=moved_values(steady, old_limits),
        new_checks=checks,
        unfitted=len(regions) - len(checks),
        damage=damage,
        vanished=Proportion(len(vanished), len(recent)),
    )


def _open_release(
    context: StationContext, release: Release | None, candidate: OfflineRecipe
) -> tuple[OfflineRecipe | None, str]:
    """The recipe of a released version, or else why that version cannot be replayed."""
    if release is None or release.version == candidate.loaded_recipe.version:
        return candidate if release else None, ""
    try:
        return candidate.with_recipe(load_archived_recipe(context, release.version)), ""
    except InputError as error:
        return None, str(error)
