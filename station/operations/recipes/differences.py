"""Finds the differences between two versions of a recipe, for the editor and the audit trail."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from station.recipe import Recipe


@dataclass(frozen=True)
class RecipeDifference:
    """One changed `key`. `views` are all those with this same change, and is empty for a key of the recipe itself."""

    views: tuple[str, ...]
    key: str
    before: Any
    after: Any

    @property
    def title(self) -> str:
        return f"{', '.join(self.views)}: {self.key}" if self.views else self.key


def differences(before: Recipe, after: Recipe) -> list[RecipeDifference]:
    (old, old_views), (new, new_views) = _values(before), _values(after)
    found = [RecipeDifference((), *each) for each in _between(old, new, "")]
    alike: dict[str, list[tuple[str, tuple[str, Any, Any]]]] = defaultdict(list)
    for view in old_views.keys() & new_views.keys():
        for each in _between(old_views[view], new_views[view], ""):
            alike[repr(each)].append((view, each))
    order = list(new_views).index
    shared = [
        RecipeDifference(tuple(sorted((view for view, _ in some), key=order)), *some[0][1]) for some in alike.values()
    ]
    return found + sorted(shared, key=lambda each: (order(each.views[0]), each.key))


def _values(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Any]]:
    values = recipe.model_dump(mode="json", exclude_none=True)
    views = {}
    for view in values.pop("views"):
        regions = {region["name"]: region for region in view.pop("regions")}
        views[view["name"]] = {"": regions, **view}
    return values | {"views": ", ".join(views)}, views


def _between(old: Any, new: Any, key: str) -> Iterator[tuple[str, Any, Any]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _between(old.get(name), new.get(name), f"{key}.{name}".strip("."))
    elif _holds_mappings(old) and _holds_mappings(new):
        gone, come = ([pair for pair in enumerate(a) if pair[1] not in b] for a, b in ((old, new), (new, old)))
        if len(old) == len(new) or not (gone or come):
            for at, (before, after) in enumerate(zip_longest(old, new)):
                yield from _between(before, after, f"{key}[{at}]")
        else:
            yield from ((f"{key}[-{at}]", item, None) for at, item in gone)
            yield from ((f"{key}[+{at}]", None, item) for at, item in come)
    else:
        yield key, old, new


def _holds_mappings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
