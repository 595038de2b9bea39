"""Keeps the images of a recipe's marked parts in the station's folder, as labelled images for training."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from station.config import StationContext
from station.operations.parts.export import EXPORT_COLUMNS, LabelledView, export_row, labelled_views, with_image
from station.recipe import LoadedRecipe
from station.store.audit import VerdictMark, all_marks
from station.store.images import marked_folder, view_tag
from station.system import PARTS_FILE, csv_lines, read_parts_file, stored_time, write_atomically
from station.vision import GOOD

_UNDONE_FOLDER = "undone"


@dataclass(frozen=True)
class MarkedFolders:
    """One folder for each view that has marked parts, and notes on parts that are of less use, or of none."""

    folders: Sequence[Path]
    notes: Sequence[str]


def update_marked_folder(context: StationContext, loaded_recipe: LoadedRecipe, views: Sequence[str]) -> MarkedFolders:
    """Adds the new marks, and moves the files of undone marks aside. Outlines that a person has drawn are kept."""
    root, marks = marked_folder(context) / loaded_recipe.name, all_marks(context, loaded_recipe.name)
    parts = with_image(context, marks)
    with_stored = {details.part.key for details in parts}
    without_image = {_time_of(mark) for key, mark in marks.items() if key not in with_stored}
    is_simulated = all(context.config.cameras[name].simulated for name in loaded_recipe.recipe.cameras)
    usable = [details for details in parts if is_simulated or not details.part.simulated]
    images = [image for details in usable for image in labelled_views(context, details) if image.view in views]
    folders = []
    for view in views:
        folder, own = root / "views" / view_tag(view), [image for image in images if image.view == view]
        if _update(context, folder, own, without_image, root / _UNDONE_FOLDER):
            folders.append(folder)
    counts = {
        "Marked parts that have no stored image": len(marks) - len(parts),
        "Marked parts that are left out, because a simulated camera took them": len(parts) - len(usable),
        "Marked bad parts that have only a compressed image, in which a faint defect may be lost": sum(
            image.label != GOOD and not image.details.stored_images.files for image in images
        ),
    }
    return MarkedFolders(folders, [f"{what}: {number:,}." for what, number in counts.items() if number])


def _update(
    context: StationContext, folder: Path, images: Sequence[LabelledView], without_image: set[str], undone: Path
) -> bool:
    """Returns whether the folder has any image. The column `time` has the time of the mark, and so identifies it."""
    earlier = read_parts_file(folder) or {}
    rows = {path: row for path, row in earlier.items() if row.get("time") in without_image and path.is_file()}
    new = {folder / f"{image.stem}.png": image for image in images}
    for path, image in new.items():
        assert image.details.mark is not None
        row = dict(zip(EXPORT_COLUMNS, export_row(context, image), strict=True))
        rows[path] = row | {"time": _time_of(image.details.mark)}
    for path, row in earlier.items():
        if path not in rows or rows[path]["time"] != row.get("time"):
            _move_aside(path, undone)
    if not rows:
        (folder / PARTS_FILE).unlink(missing_ok=True)
        return False
    folder.mkdir(parents=True, exist_ok=True)
    table = [EXPORT_COLUMNS, *([row.get(name, "") for name in EXPORT_COLUMNS] for row in rows.values())]
    write_atomically(folder / PARTS_FILE, "".join(csv_lines(table)).encode())
    for path, image in new.items():
        if not (path.exists() and path.with_suffix(".json").exists()):
            for name, data in image.files(context):
                if not (folder / name).exists():
                    write_atomically(folder / name, data)
    return True


def _move_aside(image: Path, undone: Path) -> None:
    """Each gets a folder of its own, because one part can be marked and undone several times."""
    target = next(path for n in count(1) if not (path := undone / f"{image.stem}-{n}").exists())
    for file in (image, image.with_suffix(".json")):
        if file.exists():
            target.mkdir(parents=True, exist_ok=True)
            file.rename(target / file.name)


def _time_of(mark: VerdictMark) -> str:
    return stored_time(mark.time)
