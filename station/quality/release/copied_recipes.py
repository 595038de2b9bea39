"""Giving a new recipe the known bad parts of the recipes that it may have been copied or renamed from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from station.config.station_file import StationContext
from station.datasets.reading.mask_detection import pixel_digest
from station.domain.errors import Fault, InputError, OperationError
from station.domain.result import Verdict
from station.domain.status import Actor
from station.quality.release.parts import by_view, marked_bad_parts, name_of
from station.quality.release.replay import Replayer
from station.recipe.loading import LoadedRecipe
from station.store.audit.known_bad import KnownBadPart, copy_known_bad_parts, known_bad_parts, save_known_bad_image
from station.store.audit.marks import marked_recipes
from station.store.audit.releases import last_release, released_recipes
from station.store.recipe_archive import load_archived_recipe
from station.system.image_files import read_frame


def take_over_bad_parts(context: StationContext, actor: Actor, candidate: Replayer) -> None:
    """Until its first release, a recipe takes them from every recipe with which it shares a model."""
    loaded_recipe = candidate.loaded_recipe
    if last_release(context, loaded_recipe.name):
        return
    related = cache(lambda version: _related(context, loaded_recipe, version))
    for name in sorted({*released_recipes(context), *marked_recipes(context)} - {loaded_recipe.name}):
        last = last_release(context, name)
        released = related(last.version) if last else None
        try:
            parts = list(_marked(context, name, released, related, candidate))
        except OSError as error:
            raise OperationError("not_kept", f"the marked parts of recipe {name} cannot be copied: {error}") from error
        parts += known_bad_parts(context, name) if released else ()
        fitting = [part for part in parts if by_view(loaded_recipe.recipe.views, part.images)]
        copies = [replace(part, name=f"{part.name} of recipe {name}") for part in fitting]
        copy_known_bad_parts(context, actor, name, loaded_recipe.name, copies)


def _related(context: StationContext, loaded_recipe: LoadedRecipe, version: str) -> LoadedRecipe | None:
    """The archived version, if it has one of this product's models, by name or by content."""
    with suppress(OperationError):
        other = load_archived_recipe(context, version)
        ours, theirs = ({*each.models, *each.model_versions.values()} for each in (loaded_recipe, other))
        return other if ours & theirs else None
    return None


def _marked(
    context: StationContext,
    name: str,
    released: LoadedRecipe | None,
    related: Callable[[str], LoadedRecipe | None],
    candidate: Replayer,
) -> Iterator[KnownBadPart]:
    """A part that the line accepted counts as stopped if the recipe's `released` version stops it."""
    replayer = None
    for part, evidence in marked_bad_parts(context, name):
        if not (evidence.images and (released or related(part.recipe_version))):
            continue
        try:
            frames = {view: read_frame(file) for view, file in evidence.images.items()}
        except Fault:
            continue
        stopped = part.result.verdict != Verdict.ACCEPT
        if released and not stopped:
            with suppress(InputError):
                replayer = replayer or candidate.running(released)
                stopped = replayer.judge(frames).verdict != Verdict.ACCEPT
        images = {view: pixel_digest(frame) for view, frame in frames.items()}
        for view, frame in frames.items():
            save_known_bad_image(context, images[view], frame)
        yield KnownBadPart(name_of(part), None, images, part.cameras, part.simulated, stopped)
