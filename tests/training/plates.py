"""Small labelled sets, and teaching on them without a download."""

import json

import numpy as np

from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.system.image_files import write_image
from station.training.networks.backbone import Backbone
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.run.plan import TrainingPlan
from station.training.run.training_run import run_training
from station.vision.tasks.table import task_named
from tests.kit import OIL, RUST, colour_plate, plate

GREYS = {"pit": 10, "burr": 245}


def labelled_plates(folder, form="polygon", count=24):
    """Every third plate is good. `form` is a Labelme shape, or None for class names alone."""
    folder.mkdir()
    rows = ["file,part,label"]
    for n in range(count):
        label = ("good", "pit", "burr")[n % 3]
        x, y, width, height = np.random.default_rng(n).integers((8, 8, 14, 14), (62, 62, 26, 26)).tolist()
        marks = [(x, y, width, height, GREYS[label])] if label in GREYS else []
        write_image(folder / f"{n}.png", plate(96, 96, *marks, seed=n))
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        shape = {"label": label, "shape_type": form, "points": corners if form == "polygon" else corners[::2]}
        if form:
            labels = {"imagePath": f"{n}.png", "imageWidth": 96, "imageHeight": 96, "shapes": [shape] * len(marks)}
            (folder / f"{n}.json").write_text(json.dumps(labels))
        rows.append(f"{n}.png,part{n},{label}")
    (folder / "parts.csv").write_text("\n".join(rows))
    return folder


def stained_plates(folder, form="polygon", count=24, level=1):
    """Oily plates are good and rusty ones are not, although they look the same in grey. `level` 257 gives 16 bits."""
    labelled_plates(folder, form, count)
    for n in range(count):
        box = np.random.default_rng(n).integers((8, 8, 14, 14), (62, 62, 26, 26)).tolist()
        write_image(folder / f"{n}.png", colour_plate(96, 96, (*box, RUST if n % 3 else OIL), seed=n) * level)
    for file in (*folder.glob("*.json"), folder / "parts.csv"):
        file.write_text(file.read_text().replace("pit", "rust").replace("burr", "rust"))
    return folder


class RecordingListener:
    def __init__(self, interrupt_at=None):
        self.stages, self.notes, self._left = [], [], interrupt_at

    def begin(self, stage, total, done=0):
        self.stages.append((stage, total, done))

    def advance(self, count=1):
        if self._left and self.stages[-1][0].startswith("Training"):
            self._left -= count
            if self._left <= 0:
                raise KeyboardInterrupt

    def tell(self, note):
        self.notes.append(note)


def train(data, out, recipe=None, region=None, progress=None, **settings):
    labelled = read_labelled_folder(data)
    labelled.require_clean()
    usual = {"task": labelled.task, "backbone": Backbone(pretrained=False), "steps": 20, "check_folds": 0}
    settings = usual | settings
    plan = TrainingPlan("new", out, **settings | {"task": task_named(settings["task"])})
    return run_training(
        assign_parts(labelled.samples).samples,
        ProposedRecipe.starting_from(recipe, region),
        plan,
        progress or RecordingListener(),
    )
