"""Giving a new recipe the known bad parts of the recipes that it may have been copied or renamed from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from station.core.config import Site
from station.core.control import Actor
from station.core.errors import Fault, InputError, Refusal
from station.core.images import read_frame
from station.core.judgement import Verdict
from station.core.product import Product
from station.dataset.pictures import digest_of
from station.quality.release.parts import by_view, marked_bad_parts, name_of
from station.quality.release.replay import Replayer
from station.store.archive import restore
from station.store.known_bad import KnownBadPart, copy_known_bad_parts, keep_image, known_bad_parts
from station.store.marks import marked_recipes
from station.store.releases import last_release, released_recipes


def take_over_bad_parts(site: Site, actor: Actor, candidate: Replayer) -> None:
    """Until its first release, a recipe takes them from every recipe with which it shares a model."""
    product = candidate.product
    if last_release(site, product.name):
        return
    related = cache(lambda version: _related(site, product, version))
    for name in sorted({*released_recipes(site), *marked_recipes(site)} - {product.name}):
        last = last_release(site, name)
        released = related(last.version) if last else None
        try:
            parts = list(_marked(site, name, released, related, candidate))
        except OSError as error:
            raise Refusal("not_kept", f"the marked parts of recipe {name} cannot be copied: {error}") from error
        parts += known_bad_parts(site, name) if released else ()
        fitting = [part for part in parts if by_view(product.recipe.views, part.images)]
        copies = [replace(part, name=f"{part.name} of recipe {name}") for part in fitting]
        copy_known_bad_parts(site, actor, name, product.name, copies)


def _related(site: Site, product: Product, version: str) -> Product | None:
    """The archived version, if it has one of this product's models, by name or by content."""
    with suppress(Refusal):
        other = restore(site, version)
        ours, theirs = ({*each.models, *each.model_versions.values()} for each in (product, other))
        return other if ours & theirs else None
    return None


def _marked(
    site: Site, name: str, released: Product | None, related: Callable[[str], Product | None], candidate: Replayer
) -> Iterator[KnownBadPart]:
    """A part that the line accepted counts as stopped if the recipe's `released` version stops it."""
    replayer = None
    for part, evidence in marked_bad_parts(site, name):
        if not (evidence.images and (released or related(part.recipe_version))):
            continue
        try:
            frames = {view: read_frame(file) for view, file in evidence.images.items()}
        except Fault:
            continue
        stopped = part.judged.verdict != Verdict.ACCEPT
        if released and not stopped:
            with suppress(InputError):
                replayer = replayer or candidate.running(released)
                stopped = replayer.judge(frames).verdict != Verdict.ACCEPT
        images = {view: digest_of(frame) for view, frame in frames.items()}
        for view, frame in frames.items():
            keep_image(site, images[view], frame)
        yield KnownBadPart(name_of(part), None, images, part.cameras, part.simulated, stopped)
