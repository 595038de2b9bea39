"""Time the commands and the page's screens, on small inputs and on ten times the usual.

    python tools/bench/time_commands.py FOLDER

The inputs are made in FOLDER, unless they are there from an earlier run.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from statistics import median

import numpy as np
from typer.main import get_group

from large_store import random_record, station_with_records
from station.cli.main import app
from station.config.station_file import STATION_FILE, StationContext
from station.config.yaml_file import write_yaml
from station.domain.frame import frames_from_pixels
from station.domain.result import Verdict
from station.domain.status import Actor
from station.inspection.pipeline import Pipeline
from station.operations.production.line import read_line_status
from station.operations.users.accounts import add_user
from station.operations.users.logins import log_in
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.sim.demo.demo_station import free_port
from station.sim.parts.rendered_set import RenderedSet
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.marks import VerdictMark, set_mark
from station.store.audit.recipe_history import save_earlier_recipe_file
from station.store.audit.users import Role
from station.store.images.captures import CAPTURE_FILE, UNSORTED, capture_folder, frame_name
from station.store.images.image_store import ImageStore
from station.store.recipe_archive import archive_recipe
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, find_parts
from station.store.records.stored_parts import part_by_id
from station.system.clock import now_ms
from station.system.image_files import read_frame, write_image
from station.system.image_folders import PARTS_FILE
from station.system.stopwatch import Stopwatch
from station.system.timestamps import stored_time
from station.web.application import create_app
from station.web.shared.access import cookie_name

ENGINEER, PASSWORD = Actor("engineer1", "command line"), "for timing only"
RECIPE = "magnetic-tile"
SIDE = 128
RENDERED = 20


@dataclass(frozen=True)
class InputSizes:
    """How many of each kind of input are made."""

    images: int
    labelled: int
    recipes: int
    parts: int
    kept: int
    marked: int
    users: int
    captures: int
    captured: int
    versions: int
    audited: int


SIZES = {
    "small": InputSizes(1, 20, 2, 1000, 10, 2, 1, 1, 10, 1, 10),
    "large": InputSizes(10_000, 1000, 200, 1_000_000, 2000, 500, 500, 50, 1000, 500, 100_000),
}


def make_inputs(folder: Path, sizes: InputSizes) -> None:
    if (done := folder / "made").exists():
        return
    if folder.exists():
        sys.exit(f"{folder}: is there already, but not finished; remove it or name another folder")
    print(f"Making {folder}", file=sys.stderr)
    context = station_with_records(folder / "station", sizes.parts)
    images = write_images(context, folder / "images", max(sizes.images, sizes.labelled, sizes.kept))
    copy_labelled(images[: sizes.images], folder / "inspected", named=True)
    copy_labelled(images[: sizes.labelled], folder / "labelled", named=True)
    copy_labelled(images[: sizes.labelled], folder / "unnamed", named=False)
    add_recipes(context, sizes)
    add_users(context, sizes)
    add_parts_with_images(context, images[: sizes.kept], sizes.marked)
    for n in range(sizes.captures):
        capture = capture_folder(context, f"capture{n}")
        write_yaml(capture / CAPTURE_FILE, {"rendered": True})
        (capture / UNSORTED).mkdir()
        for part in range(sizes.captured):
            (capture / UNSORTED / frame_name(part + 1, "face")).hardlink_to(images[part])
    known = "".join(f"{part_id},accept\n" for part_id in range(1, sizes.marked + 1))
    (folder / "known.csv").write_text(f"part_id,verdict\n{known}")
    done.touch()


def write_images(context: StationContext, folder: Path, count: int) -> list[Path]:
    """Write pieces of a few rendered tiles, each with its own noise. A file's name begins with its label."""
    samples, generator, files = RenderedSet.of(RecipeLibrary.of(context).recipe(RECIPE)), np.random.default_rng(0), []
    parts = [samples.part(n) for n in range(RENDERED)]
    folder.mkdir()
    for n in range(count):
        part = parts[n % len(parts)]
        (shot,) = part.shots.values()
        x, y = (generator.integers(max(1, side - SIDE)) for side in shot.frame.shape[::-1])
        cut = np.s_[y : y + SIDE, x : x + SIDE]
        frame = (shot.frame[cut] + generator.normal(0, 1, shot.frame[cut].shape)).clip(0, 255).astype(np.uint8)
        files.append(folder / f"{part.label if shot.mask[cut].any() else 'good'}-{n:05}.png")
        write_image(files[-1], frame)
    return files


def copy_labelled(images: list[Path], folder: Path, *, named: bool) -> None:
    """Make a labelled folder. Unless the parts are `named`, Station must match them from the images."""
    folder.mkdir()
    for image in images:
        (folder / image.name).hardlink_to(image)
    rows = (f"{image.name},{image.stem.partition('-')[0]},{image.stem * named}\n" for image in images)
    (folder / PARTS_FILE).write_text("file,label,part\n" + "".join(rows))


def add_recipes(context: StationContext, sizes: InputSizes) -> None:
    file = RecipeLibrary.of(context).recipe(RECIPE)
    text, number = file.read_text(), load_recipe(file).recipe.number
    for n in range(sizes.recipes):
        file.with_stem(f"product{n}").write_text(text.replace(f"number: {number}\n", f"number: {100 + n}\n"))
    for n in range(sizes.versions):
        save_earlier_recipe_file(context, ENGINEER, RECIPE, "", f"{text}# version {n}\n".encode())


def add_users(context: StationContext, sizes: InputSizes) -> None:
    add_user(context, ENGINEER, ENGINEER.name, Role.ENGINEER, PASSWORD)
    with open_audit_database(context, write=True) as connection:
        names = [(f"operator{n}",) for n in range(1, sizes.users)]
        connection.executemany("INSERT INTO users VALUES (?1, ?1, 'operator', '')", names)
        for n in range(sizes.audited):
            insert_audit_entry(connection, ENGINEER, "logged_in", ENGINEER.name, None, {"from": f"192.0.2.{n % 256}"})


def add_parts_with_images(context: StationContext, images: list[Path], marked: int) -> None:
    loaded_recipe, generator = load_recipe(RecipeLibrary.of(context).recipe(RECIPE)), random.Random(0)
    pipeline, view = Pipeline(loaded_recipe, context.config.inference), loaded_recipe.view(None).name
    archive_recipe(context, loaded_recipe)
    with closing(RecordStore(context.database, simulated=True)) as store, closing(ImageStore(context)) as image_store:
        for number, image in enumerate(images, 1):
            result = pipeline.inspect(frames_from_pixels(frames := {view: read_frame(image)}), Stopwatch())
            record = replace(
                random_record(loaded_recipe, generator), number=number, part_id=number, triggered_ms=now_ms()
            )
            store.write([replace(record, result=result, sent=result.verdict, sent_reason=result.reason)])
            image_store.save_frames(f"{store.stamp}-{number}", frames, [[] for _ in result.defects])
        store.end_session()
    for part in find_parts(context, PartSearch(), marked):
        wrong = VerdictMark(Verdict.REJECT, "crack", view) if part.outcome == "accept" else VerdictMark(Verdict.ACCEPT)
        set_mark(context, ENGINEER, part, wrong)


def commands(folder: Path, sizes: InputSizes, out: Path) -> dict[str, list[object]]:
    station = folder / "station"
    context = StationContext.load(station)
    shift, (newest,) = last_shift(context, sizes), find_parts(context, PartSearch(), 1)
    period = "--since", shift["since"], "--until", shift["until"]
    return {
        "`inspect`": ["inspect", "-r", RecipeLibrary.of(context).recipe(RECIPE), folder / "inspected"],
        "`data check`": ["data", "check", folder / "inspected"],
        "`data check`, matching the parts": ["data", "check", folder / "unnamed"],
        "`evaluate`": ["evaluate", "-r", RecipeLibrary.of(context).recipe(RECIPE), folder / "labelled"],
        "`replay`": ["replay", station],
        "`report` of a shift": ["report", station, *period],
        "`gauge`": ["gauge", station, "--reference", folder / "known.csv", *period],
        "`records find`": ["records", "find", station, "--verdict", "reject", "--class", "scratch"],
        "`records find --marked`": ["records", "find", station, "--marked"],
        "`records show`": ["records", "show", newest.id, station],
        "`records export`": ["records", "export", out / "export", station],
        "`audit`": ["audit", station],
        "`user list`": ["user", "list", station],
        "`recipe list`": ["recipe", "list", station],
        "`check`": ["check", station],
        "`backup`": ["backup", out / "backup", station],
        "`restore`": ["restore", out / "backup", out / "restored"],
    }


def screens(context: StationContext, sizes: InputSizes) -> dict[str, tuple[str, dict[str, str]]]:
    (newest,) = find_parts(context, PartSearch(), 1)
    return {
        "Line": ("/", {}),
        "Recipes": ("/recipes", {}),
        "Recipe editor": ("/editor", {"name": RECIPE}),
        "A recipe's versions": ("/editor/versions", {"name": RECIPE}),
        "Release": ("/release", {"recipe": RECIPE}),
        "Parts": ("/parts", {}),
        "Parts, by ID": ("/parts", {"text": "7"}),
        "A part": (f"/parts/{newest.id}", {}),
        "Reports, of a shift": ("/reports", last_shift(context, sizes)),
        "Gauge study": ("/gauge", {}),
        "Masters": ("/masters", {}),
        "Maintenance": ("/maintenance", {}),
        "Capture": ("/capture", {}),
        "Sorting a capture": ("/capture/frames", {"name": "capture0"}),
        "Users": ("/users", {}),
        "Audit trail": ("/audit", {}),
    }


def last_shift(context: StationContext, sizes: InputSizes) -> dict[str, str]:
    last = part_by_id(context, sizes.parts)
    assert last
    return {"since": stored_time(last.time - timedelta(hours=8)), "until": stored_time(last.time)}


def seconds(*arguments: object) -> float:
    """Time one command. A failed check is timed too. Bad input or a crash ends the script, as it would look fast."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "station", *map(str, arguments)], capture_output=True, check=False)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        sys.exit(f"station {arguments[0]} failed: {done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


@contextmanager
def running(folder: Path) -> Iterator[StationContext]:
    """Run the line with the emulated camera."""
    with subprocess.Popen([sys.executable, "-m", "station", "run", folder], stderr=subprocess.DEVNULL) as station:
        try:
            while read_line_status(context := StationContext.load(folder)) is None:
                if station.poll() is not None:
                    sys.exit(f"the line did not start; see: station check {folder}")
                time.sleep(0.1)
            yield context
        finally:
            station.terminate()


def use_free_ports(folder: Path) -> None:
    settings = StationContext.load(folder).config.model_dump(mode="json", exclude_defaults=True)
    ports = {"plc": {"link": "tcp_server", "port": free_port()}, "web": {"enabled": False}}
    write_yaml(folder / STATION_FILE, settings | ports)


def time_screens(context: StationContext, sizes: InputSizes) -> Iterator[tuple[str, float]]:
    """Time each screen without a browser. The figure is the median of three loads."""
    client = create_app(context).test_client()
    client.set_cookie(cookie_name(context, "login"), log_in(context, ENGINEER.name, PASSWORD, "127.0.0.1"))
    for name, (path, query) in screens(context, sizes).items():
        times = []
        for _ in range(3):
            start = time.perf_counter()
            if (status := client.get(path, query_string=query).status_code) != 200:
                sys.exit(f"{path} answered {status}")
            times.append(time.perf_counter() - start)
        yield f"Screen: {name}", median(times)


def time_all(folder: Path, sizes: InputSizes) -> Iterator[tuple[str, float]]:
    use_free_ports(station := folder / "station")
    with tempfile.TemporaryDirectory(dir=folder) as out:
        for name, arguments in commands(folder, sizes, Path(out)).items():
            yield name, seconds(*arguments)
    with running(station) as context:
        yield "`status`", seconds("status", station)
        yield "`recipe use`", median(seconds("recipe", "use", f"product{n % 2}", station) for n in range(3))
        yield from time_screens(context, sizes)


def slowest_help() -> float:
    return max(seconds(name, "--help") for name in get_group(app).commands)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--make", action="store_true", help="only make the inputs")
    options = parser.parse_args()
    for name, sizes in SIZES.items():
        make_inputs(options.folder / name, sizes)
    if options.make:
        return
    small = dict(time_all(options.folder / "small", SIZES["small"]))
    print(f"| Seconds | Small | Large |\n|---|---|---|\n| `--help`, the slowest | {slowest_help():.3f} | |")
    for name, large in time_all(options.folder / "large", SIZES["large"]):
        print(f"| {name} | {small[name]:.3f} | {large:.3f} |", flush=True)


if __name__ == "__main__":
    main()
