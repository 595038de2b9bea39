"""Creates a new station folder that runs as it is, on the emulated camera."""

import shutil
from pathlib import Path

from station.config import STATION_FILE
from station.domain import InputError
from station.recipe import SHIPPED_FOLDER, LoadedRecipe, RecipeLibrary, load_recipe
from station.sim.parts.rendered_set import TRUTH_FILE, RenderedSet
from station.system import PARTS_FILE

_PARTS = 10
_STATION_FILE = """\
format: 1
recipe: valve-spool        # active until another is chosen; its model has seen only rendered parts
data: data                 # the folder for records

cameras:
  main:                    # the name that recipes use
    transport: emulator    # gige or usb for a real camera
    serial: "0815-0000"
    images: images         # a file or a folder for the emulator to show; remove this for a real camera

plc:
  link: tcp_server
  address: 127.0.0.1       # for a real PLC, this PC's address on its network...
  port: 5020
  # writers: [192.0.2.10]  # ...and the PLC's own

inference:
  device: cpu              # or openvino, cuda or tensorrt
"""


def create_example_station(folder: Path) -> list[LoadedRecipe]:
    """Returns the station's recipes. The emulator cannot scan lines, so a line scan is not among them."""
    copied = [name for name in ("recipes", "models", "calibration", "patterns") if (SHIPPED_FOLDER / name).is_dir()]
    if taken := [name for name in (STATION_FILE, "images", *copied) if (folder / name).exists()]:
        raise InputError(f"{folder}: the folder already holds {', '.join(taken)}. Choose a new folder")
    for name in copied:
        shutil.copytree(SHIPPED_FOLDER / name, folder / name, copy_function=shutil.copyfile)
    library = RecipeLibrary(folder, folder)
    for file in library.recipes():
        if any(view.line_scan for view in load_recipe(file).recipe.views):
            file.unlink()
    list(RenderedSet.of(library.recipe("valve-spool")).write(folder / "images", _PARTS, masks=False))
    # The emulator would take these for pictures.
    for table in (PARTS_FILE, TRUTH_FILE):
        (folder / "images" / table).unlink()
    (folder / STATION_FILE).write_text(_STATION_FILE, "utf-8")
    return [load_recipe(file) for file in library.recipes()]
