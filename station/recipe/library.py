"""Finding recipes and the files that they use by name, in a station's folder or among the shipped ones."""

from dataclasses import dataclass
from pathlib import Path

from station.config import StationContext, YamlFile, fingerprint
from station.domain import InputError
from station.recipe.schema import Recipe
from station.vision.models import MANIFEST_FILE, Manifest

_PACKAGE = Path(__file__).resolve().parent.parent
SHIPPED_FOLDER = _PACKAGE / "shipped" if (_PACKAGE / "shipped" / "recipes").is_dir() else _PACKAGE.parent
"""The folder with the shipped examples. It lies inside the installed package, or is the root of a checkout."""
RESTORED_FOLDER = "restored"
STEP_FILES_FOLDER = "patterns"


@dataclass(frozen=True)
class RecipeLibrary:
    """Finds files in the folders `recipes`, `models`, `calibration` and `patterns`. Relative paths start at `base`."""

    root: Path
    base: Path

    @classmethod
    def of(cls, context: StationContext) -> "RecipeLibrary":
        return cls(context.folder, context.folder)

    @classmethod
    def around(cls, recipe: Path) -> "RecipeLibrary":
        folder = recipe.resolve().parent
        return cls(folder.parent if folder.name == "recipes" else folder, folder)

    def recipes(self) -> list[Path]:
        """This folder's own recipes. A shipped recipe belongs to a station only after it has been copied there."""
        return sorted(path for path in self.root.glob("recipes/*") if path.suffix.lower() in (".yaml", ".yml"))

    def named_recipes(self) -> list[Path]:
        """All recipes that can be found by name. A recipe in this folder hides a shipped one of the same name."""
        shipped = RecipeLibrary(SHIPPED_FOLDER, SHIPPED_FOLDER).recipes()
        by_name = {path.stem: path for path in [*shipped, *reversed(self.recipes())]}
        return [by_name[name] for name in sorted(by_name)]

    def recipe(self, name: str) -> Path:
        own = next((path for path in self.recipes() if path.stem == name), None)
        return own or self._find("recipe", name, name, "recipes/{}.yaml")

    def manifest(self, name: str) -> Path:
        return self._find("model", name, f"{name}/{MANIFEST_FILE}", f"models/{{}}/{MANIFEST_FILE}")

    def calibration(self, name: str) -> Path:
        return self._find("calibration", name, name, "calibration/{}.yaml")

    def step_file(self, name: str) -> Path:
        """A PNG file in the library's folder may be named without its ending."""
        return self._find("file", name, name, f"{STEP_FILES_FOLDER}/{{}}", f"{STEP_FILES_FOLDER}/{{}}.png")

    def restored(self, what: str, name: str) -> Path:
        """Where a restore puts a file of a recipe that lay outside the folder, without changing the recipe."""
        file = {"model": MANIFEST_FILE, "calibration": "calibration.yaml"}.get(what, what)
        return self.root / RESTORED_FOLDER / fingerprint(what, name) / file

    def _find(self, what: str, name: str, as_path: str, *layouts: str) -> Path:
        own, shipped = ([root / layout.format(name) for layout in layouts] for root in (self.root, SHIPPED_FOLDER))
        places = [*own, self.restored(what, name), self.base / as_path, *shipped]
        if found := next((place for place in places if place.is_file()), None):
            return found
        known = {
            path.parent.name if path.name == MANIFEST_FILE else path.name.removesuffix(".yaml"): path
            for root in (SHIPPED_FOLDER, self.root)
            for path in root.glob(layouts[0].format("*"))
        }
        problem = f"no {what} {name!r}: it is not a path, nor one of {', '.join(sorted(known))}"
        if what == "file":
            problem = f"there is no file {name!r} in {self.root / STEP_FILES_FOLDER}, nor at {self.base / as_path}"
            problem += f". These files can be named: {', '.join(sorted(known))}" if known else ""
        if rendered := sorted(name for name, path in known.items() if _rendered_only(what, path)):
            problem += f" (trained only on rendered parts: {', '.join(rendered)})"
        raise InputError(problem)


def _rendered_only(what: str, path: Path) -> bool:
    try:
        if what != "recipe":
            return what == "model" and YamlFile(path).read(Manifest).rendered_only
        regions = [region for _, region in YamlFile(path).read(Recipe).regions]
        library = RecipeLibrary.around(path)
        return any(_rendered_only("model", library.manifest(name)) for region in regions for name in region.models)
    except InputError:
        return False  # The error is reported when this file itself is loaded.
