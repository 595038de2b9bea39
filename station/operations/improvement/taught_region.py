"""The region of a recipe whose model is to be improved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from station.domain import InputError
from station.recipe import LoadedRecipe, Region, View
from station.vision.models import ModelFiles


@dataclass(frozen=True)
class TaughtRegion:
    """One region, in all the `views` that repeat it. With `beside`, the model is its anomaly model."""

    loaded_recipe: LoadedRecipe
    views: Sequence[str]
    name: str
    beside: bool

    @classmethod
    def choose(cls, loaded_recipe: LoadedRecipe, name: str | None, *, beside: bool) -> "TaughtRegion":
        """`name` may be left out if only one region has such a model."""
        kind = "an anomaly model beside its own model" if beside else "a model"
        taught = {
            f"{view.name}/{region.name}": (view, region)
            for view, region in loaded_recipe.recipe.regions
            if (region.anomaly if beside else region.model)
        }
        if not taught:
            raise InputError(f"No region of recipe {loaded_recipe.name} has {kind}. Use station teach.")
        chosen = [(view, region) for title, (view, region) in taught.items() if name in (None, title, region.name)]
        if not chosen or any(region != chosen[0][1] for _, region in chosen):
            raise InputError(f"Say with --region which region to improve. These have {kind}: {', '.join(taught)}")
        return cls(loaded_recipe, [view.name for view, _ in chosen], chosen[0][1].name, beside)

    @property
    def title(self) -> str:
        """The value of `--region` that names it."""
        return f"{self.views[0]}/{self.name}" if len(self.views) == 1 else self.name

    @property
    def view(self) -> View:
        return self.loaded_recipe.view(self.views[0])

    @property
    def region(self) -> Region:
        return next(region for region in self.view.regions if region.name == self.name)

    @property
    def model_name(self) -> str:
        return self.region.models[-1 if self.beside else 0]

    @property
    def model(self) -> ModelFiles:
        return self.loaded_recipe.models[self.model_name]

    def alone(self) -> LoadedRecipe:
        """A recipe with only this region, this model and the appearance check."""
        keys: dict[str, object] = {"anomaly": None, "tools": (), "model": self.model_name}
        if self.beside and self.region.anomaly:
            keys |= {"threshold": self.region.anomaly.threshold, "doubt": None, "rules": ()}
        view = self.view.model_copy(update={"regions": (self.region.model_copy(update=keys),)})
        recipe = self.loaded_recipe.recipe.model_copy(update={"views": (view,)})
        return replace(self.loaded_recipe, recipe=recipe, models={self.model_name: self.model})
