"""Releasing a recipe. `review` looks, and remembers only a failure; `approve` releases what was looked at."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from station.config.station_file import StationContext
from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.reading.mask_detection import pixel_digest
from station.datasets.sample import Sample
from station.domain.errors import InputError, OperationError
from station.domain.result import Verdict
from station.domain.status import Actor
from station.operations.production import line
from station.quality.release.aims import ReleaseAims
from station.quality.release.appearance import (
    as_seen,
    damage_test,
    fit_checks,
    parts_to_fit_on,
    places_to_fit,
    with_checks,
)
from station.quality.release.copied_recipes import take_over_bad_parts
from station.quality.release.drift_limits import find_limits
from station.quality.release.drifted_parts import drifted, moved
from station.quality.release.findings import LEFT_OUT_CAUSES
from station.quality.release.other_product import other_products
from station.quality.release.parts import gather, has_real_camera
from station.quality.release.replay import Replayer, distinct, frames_of, replay
from station.quality.release.review import ReleaseReview
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe, calibration_problems, load_recipe
from station.recipe.station_checks import require_recipe_fits_station
from station.store.audit.calibrations import calibrations_measured_for
from station.store.audit.failed_reviews import add_failed_review, failed_reviews_of
from station.store.audit.known_bad import (
    KnownBadPart,
    add_known_bad_parts,
    known_bad_parts,
    remove_known_bad_parts,
    save_known_bad_image,
)
from station.store.audit.marks import all_marks
from station.store.audit.release_hashes import equipment_hash
from station.store.audit.releases import (
    Release,
    add_release,
    add_withdrawal,
    release_in_use,
    release_of,
    valid_releases,
)
from station.store.recipe_archive import archive_recipe, load_archived_recipe
from station.system.atomic_write import write_atomically
from station.system.progress import ProgressListener

MAX_REASON_LENGTH = 500
_TRIES_WHILE_BUSY = 24
"""The line waits 5 s each time. A calibration step is the longest change that can keep it busy."""


class _Unwatched:
    def begin(self, stage: str, total: int, done: int = 0) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, note: str) -> None: ...


_NOBODY, _USUAL = _Unwatched(), ReleaseAims()


def load_release_candidate(context: StationContext, name: str) -> LoadedRecipe:
    """The recipe as its files now are."""
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe(name), context.folder)
    require_recipe_fits_station(loaded_recipe, context.config)
    if problems := calibration_problems(loaded_recipe, context.config):
        raise OperationError("calibrate_first", *(f"recipe {loaded_recipe.name}: {problem}" for problem in problems))
    return loaded_recipe


def read_release_images(folder: Path, progress: ProgressListener = _NOBODY) -> list[Sample]:
    labelled = read_labelled_folder(folder, on_progress=lambda done, total: progress.begin("Reading", total, done))
    labelled.require_clean()
    return assign_parts(labelled.samples).samples


def review_release(
    context: StationContext,
    actor: Actor,
    name: str,
    samples: Sequence[Sample] = (),
    aims: ReleaseAims = _USUAL,
    progress: ProgressListener = _NOBODY,
    *,
    fit_again: bool = False,
) -> ReleaseReview:
    """Replay the labelled images, the known bad parts and the stored parts, and find the recipe's drift limits.

    A region gets an appearance check if it has none, or with `fit_again`. A version that fails loses its release.
    """
    replayer = Replayer(
        load_release_candidate(context, name),
        context.config.inference,
        beside_line=line.read_line_status(context) is not None,
    )
    take_over_bad_parts(context, actor, replayer)
    reviewed = _review(context, replayer, samples, aims, progress, fit_again=fit_again)
    if reviewed.standing == "fails":
        wrong = [part.digest for part in reviewed.wrong if part.source.labelled]
        facts = reviewed.summary(), reviewed.objection, wrong
        if add_failed_review(context, actor, reviewed.loaded_recipe, *facts, by_known_bad=reviewed.fails_by_known_bad):
            _tell_line_of_withdrawal(context, actor)
            return replace(reviewed, withdrawn=True)
    return reviewed


def _review(
    context: StationContext,
    replayer: Replayer,
    samples: Sequence[Sample],
    aims: ReleaseAims,
    progress: ProgressListener,
    *,
    fit_again: bool,
) -> ReleaseReview:
    loaded_recipe, beside_line = replayer.loaded_recipe, replayer.beside_line
    known_bad = _known_bad(context, loaded_recipe.name)
    gathered = gather(context, loaded_recipe, samples)
    if not gathered.specimens:
        causes = (f"left out: {count:,} {LEFT_OUT_CAUSES[cause]}" for cause, count in gathered.left_out.items())
        problem = (
            f"recipe {loaded_recipe.name} has no parts to replay; capture and sort some, and give them as --images"
        )
        raise OperationError("nothing_to_replay", problem, *causes)
    in_use = release_in_use(context, loaded_recipe, _running_version(context, loaded_recipe.name))
    released, problem = _replayer_of(context, in_use, replayer)
    places, old_limits = places_to_fit(context, loaded_recipe, again=fit_again), in_use.limits if in_use else ()
    # Which parts a new check may learn from is decided without any check.
    first = replayer.running(loaded_recipe.without_appearance()) if places else replayer
    replayed = replay(gathered.specimens, first, released, progress)
    read = {part.source for part in replayed}
    unread = [source for source in gathered.specimens if source not in read]
    others = other_products(replayed, old_limits, aims)
    left_out = {part for other in others for part in other.parts}
    gathered.left_out.update(unreadable=len(unread), other_product=len(left_out))
    replayed = [part for part in replayed if part not in left_out]
    file_version, checks = loaded_recipe.version, []
    if places:
        checks = fit_checks(context, loaded_recipe, places, fitted_on := parts_to_fit_on(distinct(replayed)), progress)
        replayer = replayer.running(loaded_recipe := with_checks(loaded_recipe, checks))
        replayed = as_seen(replay([part.source for part in replayed], replayer, released, progress), fitted_on)
    parts = distinct([part for part in replayed if part.source.sets_limits])
    astray = drifted(parts, old_limits)
    steady = [part for part in parts if part not in astray]
    limits, margins = find_limits(steady, replayer, progress)
    bare = [view for view in loaded_recipe.recipe.views if loaded_recipe.calibration_of(view) is None]
    return ReleaseReview(
        loaded_recipe=loaded_recipe,
        equipment=equipment_hash(context, loaded_recipe),
        aims=aims,
        replayed=replayed,
        left_out=+gathered.left_out,
        foreign=gathered.foreign,
        previous=released.loaded_recipe.version if released else None,
        previous_problem=problem,
        beside_line=beside_line,
        limits=limits,
        margins=margins,
        drifted=len(astray),
        moved=moved(steady, old_limits),
        unused={view.name: names for view in bare if (names := calibrations_measured_for(context, view))},
        failures=failed_reviews_of(context, loaded_recipe),
        missing=[*gathered.missing, *(each.name for each in unread if each.known_bad or each.is_marked_bad)],
        other_products=[other.why for other in others],
        known_bad=known_bad,
        file_version=file_version,
        new_checks=checks,
        unfitted=len(places) - len(checks),
        damage=damage_test(parts, replayer, progress),
    )


def approve_release(
    context: StationContext, actor: Actor, name: str, reviewed: ReleaseReview, reason: str = ""
) -> Release:
    """Thin evidence needs a reason, and evidence that fails is never released. See also `tell_line`."""
    loaded_recipe, reason = reviewed.loaded_recipe, " ".join(reason.split())
    failed_meanwhile = (failures := failed_reviews_of(context, loaded_recipe)) != reviewed.failures
    reviewed = replace(reviewed, failures=failures)
    objections = [finding.detail for finding in reviewed.findings if finding.weight == reviewed.standing]
    if reviewed.standing == "fails":
        raise OperationError("evidence_fails", *objections)
    if reviewed.standing == "thin" and not reason:
        raise OperationError("evidence_thin", *objections)
    require_valid_reason(reason)
    now = load_release_candidate(context, name)
    if (now.version, equipment_hash(context, now)) != (reviewed.file_version, reviewed.equipment):
        raise OperationError(
            "review_outdated", f"recipe {loaded_recipe.name} has changed since it was replayed; replay it again"
        )
    if failed_meanwhile or not _known_bad(context, loaded_recipe.name) <= reviewed.known_bad:
        raise OperationError(
            "review_outdated", "a replay has failed or a bad part was added since this replay; replay again"
        )
    try:
        archive_recipe(context, loaded_recipe)
        _keep_bad_parts(context, reviewed)
        for check in reviewed.new_checks:
            write_atomically(check.file.path, check.file.read())
    except OSError as error:
        raise OperationError("not_kept", f"the version cannot be archived: {error}") from error
    thin = reviewed.standing == "thin"
    return add_release(context, actor, loaded_recipe, reviewed.limits, reason if thin else "", reviewed.summary())


def withdraw_release(
    context: StationContext, actor: Actor, name: str, reason: str, version: str | None = None
) -> Release:
    """End a release. Without the first digits of a `version`, it is that of the running version or of the files."""
    reason = _required(reason)
    standing = releases_to_withdraw(context, name)
    chosen = [each for each in standing if each.version.startswith(version)] if version else _current(context, name)
    if len({each.version for each in chosen}) != 1:
        listed = ", ".join(f"{each.version} of {each.time.astimezone():%Y-%m-%d %H:%M}" for each in standing)
        problem = f"say with --version which release of {name} to withdraw: {listed}"
        raise OperationError("which_release", problem if standing else f"recipe {name} has no release to withdraw")
    for each in chosen:
        add_withdrawal(context, actor, each, reason)
    _tell_line_of_withdrawal(context, actor)
    return chosen[0]


def releases_to_withdraw(context: StationContext, name: str) -> list[Release]:
    """Newest first. A recipe that was only renamed runs on a release under its old name."""
    found = {each.id: each for each in (*_current(context, name), *valid_releases(context, name))}
    return sorted(found.values(), key=lambda each: -each.id)


def remove_bad_parts(context: StationContext, actor: Actor, name: str, numbers: Sequence[int], reason: str) -> None:
    """For known bad parts that were labelled wrongly, or whose defect is now allowed."""
    remove_known_bad_parts(context, actor, name, numbers, _required(reason))


def _required(reason: str) -> str:
    require_valid_reason(reason)
    if not reason.strip():
        raise OperationError("reason_needed", "give a reason for the audit trail")
    return " ".join(reason.split())


def require_valid_reason(reason: str) -> None:
    if len(reason) > MAX_REASON_LENGTH or not " ".join(reason.split()).isprintable():
        raise OperationError("bad_reason", f"a reason is plain text of up to {MAX_REASON_LENGTH} characters")


def apply_release_to_line(context: StationContext, actor: Actor, release: Release) -> bool:
    """Whether a running line has taken the release up. One that runs another version keeps that until a switch."""
    status = line.read_line_status(context)
    if status is None or (status.recipe.name, status.recipe.version) != (release.recipe, release.version):
        return False
    try:
        return line.reload_recipe(context, actor).recipe.released
    except OperationError:  # the release stands, and the next switch takes it up
        return False


def release_recipe(
    context: StationContext, actor: Actor, name: str, images: Path | None = None, reason: str = ""
) -> Release:
    """Every step at once."""
    released = approve_release(
        context,
        actor,
        name,
        review_release(context, actor, name, read_release_images(images) if images else ()),
        reason,
    )
    apply_release_to_line(context, actor, released)
    return released


def _tell_line_of_withdrawal(context: StationContext, actor: Actor) -> None:
    """Whichever recipe the line runs, since one release may hold for a copy under another name."""
    for tries_left in reversed(range(_TRIES_WHILE_BUSY)):
        try:
            line.reload_recipe(context, actor)
        except OperationError as refusal:
            if refusal.code == "busy" and tries_left:
                continue
            if refusal.code != "no_line":
                problem = f"the release is withdrawn, but the running line has not taken that up: {refusal}"
                raise OperationError(
                    "line_not_told", problem, "restart the station before more parts are fed"
                ) from refusal
        return


def _running_version(context: StationContext, name: str) -> str | None:
    status = line.read_line_status(context)
    return status.recipe.version if status and status.recipe.name == name else None


def _current(context: StationContext, name: str) -> list[Release]:
    """The releases of the version in the files and of the version that the line runs."""
    loaded_recipes = []
    with suppress(InputError):
        loaded_recipes.append(load_recipe(RecipeLibrary.of(context).recipe(name), context.folder))
    if running := _running_version(context, name):
        with suppress(OperationError):
            loaded_recipes.append(load_archived_recipe(context, running))
    return [found for loaded_recipe in loaded_recipes if (found := release_of(context, loaded_recipe))]


def _known_bad(context: StationContext, name: str) -> frozenset[str]:
    marked = (key for key, mark in all_marks(context, name).items() if mark.verdict != Verdict.ACCEPT)
    return frozenset((*marked, *(str(part.id) for part in known_bad_parts(context, name))))


def _keep_bad_parts(context: StationContext, reviewed: ReleaseReview) -> None:
    """Copy the defective labelled images, so that every later replay has them whatever becomes of their folder."""
    loaded_recipe, parts = reviewed.loaded_recipe, []
    cameras = {view.name: context.config.cameras[view.camera].serial for view in loaded_recipe.recipe.views}
    for part in reviewed.known:
        source = part.source
        if source.labelled and not source.good:
            frames = frames_of(source) or {}
            if [pixel_digest(frame) for frame in frames.values()] != list(part.digests):
                raise OperationError(
                    "review_outdated", f"{source.name} was moved or changed after the replay; replay again"
                )
            for frame, digest in zip(frames.values(), part.digests, strict=True):
                save_known_bad_image(context, digest, frame)
            name = f"{source.capture.name}/{source.name}" if source.capture else source.name
            images, simulated = (
                dict(zip(frames, part.digests, strict=True)),
                not has_real_camera(context, loaded_recipe),
            )
            parts.append(KnownBadPart(name, source.part, images, cameras, simulated, not part.accepted))
        elif source.known_bad and not part.accepted:
            parts.append(replace(source.known_bad, stopped=True))
    add_known_bad_parts(context, loaded_recipe.name, parts)


def _replayer_of(context: StationContext, last: Release | None, candidate: Replayer) -> tuple[Replayer | None, str]:
    """The replayer of a released version, or why that version cannot be replayed."""
    if last is None:
        return None, ""
    if last.version == candidate.loaded_recipe.version:
        return candidate, ""
    try:
        return candidate.running(load_archived_recipe(context, last.version)), ""
    except InputError as error:
        return None, str(error)
