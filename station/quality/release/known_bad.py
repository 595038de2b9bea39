"""Keeps a recipe's known bad parts: the defective parts that every later release must inspect again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from station.config import StationContext
from station.datasets.reading import pixel_digest
from station.domain import Actor, Array, InputError, OperationError, Verdict
from station.inspection import OfflineRecipe, PartImages
from station.quality.release.parts import by_view, camera_mismatch, has_real_camera, marked_bad_parts, name_of
from station.quality.release.replay import ReplayedPart
from station.recipe import LoadedRecipe
from station.store import load_archived_recipe
from station.store.audit import (
    KnownBadPart,
    add_known_bad_parts,
    copy_known_bad_parts,
    known_bad_parts,
    last_release,
    marked_recipes,
    released_recipes,
    save_known_bad_image,
)
from station.store.records import StoredPart


def keep_bad_parts(context: StationContext, loaded_recipe: LoadedRecipe, replayed: Sequence[ReplayedPart]) -> None:
    """Copy the defective labelled images, so that later replays have them even if their folder is deleted."""
    parts, simulated = [], not has_real_camera(context, loaded_recipe)
    cameras = {view.name: context.config.cameras[view.camera].serial for view in loaded_recipe.recipe.views}
    for part in replayed:
        source = part.source
        if source.labelled and not source.good:
            images = source.read_or_none(loaded_recipe.recipe.views) or {}
            if list(map(pixel_digest, images.values())) != list(part.digests):
                problem = f"{source.name} was moved or changed after the replay. Replay the recipe again."
                raise OperationError("review_outdated", problem)
            name = f"{source.capture.name}/{source.name}" if source.capture else source.name
            parts.append(
                KnownBadPart(name, source.part, _saved(context, images), cameras, simulated, not part.accepted)
            )
        elif source.known_bad and not part.accepted:
            parts.append(replace(source.known_bad, stopped=True))
    add_known_bad_parts(context, loaded_recipe.name, parts)


def copy_bad_parts(context: StationContext, actor: Actor, candidate: OfflineRecipe) -> list[str]:
    """Until its first release, a recipe gets the bad parts of every recipe with which it shares a model or its tools.

    It may be a copy of such a recipe, or the same one renamed. Returns the parts that could not be copied.
    """
    own, missing = candidate.loaded_recipe, []
    if last_release(context, own.name):
        return []
    related = cache(partial(_related_version, context, own))
    opened = cache(lambda version: candidate.with_recipe(related(version) or own))
    copied = {part.name for part in known_bad_parts(context, own.name)}
    for name in sorted({*released_recipes(context), *marked_recipes(context)} - {own.name}):
        last, copies = last_release(context, name), []
        released = last.version if last and related(last.version) else None
        for part, stored in marked_bad_parts(context, name):
            if not (released or related(part.recipe_version)):
                continue
            title, stopped = f"{name_of(part)} of recipe {name}", part.result.verdict != Verdict.ACCEPT
            if by_view(own.recipe.views, stored.images) and (images := PartImages(stored.images).read_or_none()):
                # A part that the line accepted counts as stopped if the other recipe's release now stops it.
                with suppress(InputError):
                    stopped = stopped or bool(released and _stops(opened(released), images, part))
                copies.append(KnownBadPart(title, None, _saved(context, images), part.cameras, part.simulated, stopped))
            elif (stored.images or stopped) and title not in copied and not camera_mismatch(context, own, part):
                missing.append(title)
        for known in known_bad_parts(context, name) if released else ():
            if by_view(own.recipe.views, known.images):
                copies.append(replace(known, name=f"{known.name} of recipe {name}"))
            elif not camera_mismatch(context, own, known):
                missing.append(f"{known.name} of recipe {name}")
        copy_known_bad_parts(context, actor, name, own.name, copies)
    return missing


def _stops(recipe: OfflineRecipe, images: Mapping[str, Array], part: StoredPart) -> bool:
    result = recipe.inspect(images, part.plc_serial)
    own = result.result_at(part.position.name, part.position.box) if part.position else result
    return own.verdict != Verdict.ACCEPT


def _related_version(context: StationContext, loaded_recipe: LoadedRecipe, version: str) -> LoadedRecipe | None:
    """The archived version, if it has one of this recipe's models, pictures or measuring tools."""
    with suppress(OperationError):
        other = load_archived_recipe(context, version)
        return other if _signs_of_product(loaded_recipe) & _signs_of_product(other) else None
    return None


def _signs_of_product(loaded_recipe: LoadedRecipe) -> set[str]:
    """A model counts by its name or by its content. Many products may share one tool, so tools count only together."""
    tools = ("".join(tool.version for tool in each.tools) for _, each in loaded_recipe.recipe.regions if not each.model)
    return {*loaded_recipe.models, *loaded_recipe.model_versions.values(), *loaded_recipe.step_file_versions, *tools}


def _saved(context: StationContext, images: Mapping[str, Array]) -> dict[str, str]:
    """Store the images, and return each view's digest."""
    digests = {view: pixel_digest(image) for view, image in images.items()}
    try:
        for view, image in images.items():
            save_known_bad_image(context, digests[view], image)
    except OSError as error:
        raise OperationError("not_kept", f"The image of a known bad part cannot be stored: {error}") from error
    return digests
