"""Chooses, for each labelled image, models that were not trained on its part."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from station.datasets import FOLDS_FOLDER, Sample, read_training_digests
from station.datasets.scores import part_key
from station.domain import InputError
from station.recipe import LoadedRecipe
from station.vision.models import MANIFEST_FILE, ModelFiles, load_model


@dataclass(frozen=True)
class HeldOutBatch:
    """Images, and the recipe with the models that inspect them. `fold` is None for the recipe's own models."""

    loaded_recipe: LoadedRecipe
    fold: str | None
    samples: Sequence[Sample]


@dataclass(frozen=True)
class HeldOutImages:
    """All batches. `seen` counts images that every model was trained on. `unchecked` models list no such images."""

    batches: Sequence[HeldOutBatch]
    seen: int
    seen_included: bool
    unchecked: Sequence[str]


@dataclass(frozen=True, eq=False)
class ModelCandidate:
    """A model, or its copy for one `fold`. `seen` has the digests of its training images, if it lists them."""

    files: ModelFiles
    fold: str | None
    seen: frozenset[str] | None


def hold_out(loaded_recipe: LoadedRecipe, samples: Sequence[Sample], *, include_seen: bool = False) -> HeldOutImages:
    if len(loaded_recipe.recipe.views) > 1:
        raise InputError(
            f"Recipe {loaded_recipe.name} has several views, and is scored one view at a time. Choose one with --view."
        )
    regions = loaded_recipe.recipe.views[0].regions
    candidates = {name: model_candidates(loaded_recipe.models[name]) for region in regions for name in region.models}
    parts: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        parts[part_key(sample)].append(sample)
    shares: dict[tuple[ModelCandidate, ...], list[Sample]] = defaultdict(list)
    seen = 0
    for members in parts.values():
        digests = {sample.digest for sample in members}
        fair = [[c for c in models if digests.isdisjoint(c.seen or ())] for models in candidates.values()]
        seen += 0 if all(fair) else len(members)
        if all(fair) or include_seen:
            choice = tuple((own or models)[0] for own, models in zip(fair, candidates.values(), strict=True))
            shares[choice] += members
    if not shares:
        raise InputError(
            f"There is nothing to score. Recipe {loaded_recipe.name} was trained on the parts in all {len(samples):,} "
            f"images, and no model under {FOLDS_FOLDER}/ was trained without them. Use images of other parts. "
            "With --include-seen you get figures, but they are better than the line will see."
        )
    batches = []
    for choice, members in shares.items():
        models = {name: chosen.files for name, chosen in zip(candidates, choice, strict=True)}
        fold = next((chosen.fold for chosen in choice if chosen.fold), None)
        batches.append(HeldOutBatch(replace(loaded_recipe, models=models), fold, members))
    unchecked = [name for name, own in candidates.items() if own[0].seen is None]
    return HeldOutImages(batches, seen, include_seen, unchecked)


def model_candidates(final: ModelFiles) -> list[ModelCandidate]:
    """The model itself, and then each fold's model that lists its training images."""
    found = [ModelCandidate(final, None, read_training_digests(final.onnx.parent))]
    for path in sorted(final.onnx.parent.glob(f"{FOLDS_FOLDER}/*/{MANIFEST_FILE}")):
        if (seen := read_training_digests(path.parent)) is not None:
            found.append(ModelCandidate(load_model(path), path.parent.name, seen))
    return found
