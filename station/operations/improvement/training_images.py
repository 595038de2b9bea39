"""Gathers a product's training set from its folders and from the marked parts. It changes none of the folders."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from station.config import StationContext
from station.datasets import Sample
from station.datasets.parts import assign_parts
from station.datasets.reading import ImageFolder, enclosing_capture, join_folders, read_labelled_folder
from station.domain import InputError
from station.operations.improvement.taught_region import TaughtRegion
from station.operations.parts import update_marked_folder
from station.store.images import part_and_view, view_tag
from station.system import ProgressListener


@dataclass(frozen=True)
class GatheredImages:
    """A training set. `marked` are the images of the marked parts, of which `samples` may hold an earlier copy."""

    samples: Sequence[Sample]
    marked: Sequence[Sample]
    notes: Sequence[str]

    @property
    def marked_digests(self) -> set[str]:
        return {sample.digest for sample in self.marked}


def folders_to_read(
    recorded: Sequence[ImageFolder], add: Sequence[ImageFolder], remove: Sequence[Path]
) -> list[ImageFolder]:
    """The folders that the model was taught from, with the user's changes. A folder that is added again counts once."""
    folders = {folder.path.resolve(): folder for folder in recorded}
    for path in remove:
        if not folders.pop(path.resolve(), None):
            known = ", ".join(str(folder.path) for folder in recorded) or "none"
            raise InputError(f"--remove {path}: the training set's folders are: {known}")
    if missing := [path for path in folders if not path.is_dir()]:
        raise InputError(
            *(
                f'The model was taught from {path}, which is missing. Put it back, or give --remove "{path}". If the '
                "folder has moved, also give its new place with --add."
                for path in missing
            ),
        )
    for folder in add:
        earlier = folders.get(path := folder.path.resolve(), folder)
        folders[path] = ImageFolder(
            path, folder.unlabelled or earlier.unlabelled, folder.part_pattern or earlier.part_pattern
        )
    if not folders:
        raise InputError(
            "Station does not know from which images the present model was taught. Give their folder with --add. "
            "Station then remembers it.",
        )
    return list(folders.values())


def gather_images(
    context: StationContext, taught: TaughtRegion, folders: Sequence[ImageFolder], progress: ProgressListener
) -> GatheredImages:
    """Each sample has its part. The marked parts are first written to the station's folder `marked`."""
    notes: list[str] = []
    other_views = {view_tag(view.name) for view in taught.loaded_recipe.recipe.views if view.name not in taught.views}
    read = [_read(folder, other_views, notes, progress) for folder in folders]
    marked_folders = update_marked_folder(context, taught.loaded_recipe, taught.views)
    marked = [sample for path in marked_folders.folders for sample in _read(ImageFolder(path), set(), [], progress)]
    joined = join_folders(read, marked)
    notes += marked_folders.notes
    notes += [
        f"{old.image} is labelled {old.label}, but the part is marked as {new.label}. Station uses the mark."
        for old, new in joined.corrected
    ]
    return GatheredImages(joined.samples, marked, notes)


def _read(folder: ImageFolder, other_views: set[str], notes: list[str], progress: ProgressListener) -> list[Sample]:
    progress.tell(f"Reading {folder.path}")
    labelled = read_labelled_folder(folder.path, unlabelled=folder.unlabelled)
    if labelled.question and not labelled.problems:
        raise InputError(f'{labelled.question}. Give it together with --add "{folder.path}"')
    labelled.require_clean()
    parts = assign_parts(labelled.samples, pattern=folder.part_pattern)
    notes += [f"{folder.path.name}: {note}" for note in (*labelled.notes, *parts.notes)]
    return [
        sample
        for sample in parts.samples
        if part_and_view(sample.image.name)[1] not in other_views or not enclosing_capture(sample.image)
    ]
