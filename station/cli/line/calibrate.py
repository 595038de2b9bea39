"""The commands of `station calibrate`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_json, print_result
from station.domain import CheckFailed, InputError, OperationError

if TYPE_CHECKING:
    from station.store.audit import CalibrationVersion

app = typer.Typer(
    name="calibrate",
    no_args_is_help=True,
    help="Calibrate the running line's cameras. The order is: hold, dark, flat, exposure, scale, resume.",
)

ViewOption = Annotated[str | None, Option(help="The view of the recipe to calibrate.", show_default="the first")]
ConfirmOption = Annotated[
    bool, Option("--confirm", help="Keep the measurement that the last command warned you about.")
]
PercentOption = Annotated[
    float | None,
    Option(show_default="as before", help="Take the target's picture at this percentage of the view's exposure."),
]
NameOption = Annotated[str | None, Option(help="The name of the calibration, if the station has several.")]
_FAILED_CHECKS = ("target_", "calibration_far", "calibration_residual", "calibration_unsteady", "calibration_exposure")


@app.command()
def hold(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Hold the line, so that you can put a target under the camera.

    The line is not ready, and accepts no part, until you run 'station calibrate resume'.
    """
    _set_held(folder, json, held=True)


@app.command()
def resume(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Let the line run again. Remove the target and the lens cap first."""
    _set_held(folder, json, held=False)


@app.command()
def dark(
    folder: FolderArgument = Path(), view: ViewOption = None, confirm: ConfirmOption = False, json: JsonOption = False
) -> None:
    """Measure the camera's black level. Put the cap on the lens first."""
    _run_step(folder, "DARK", view, json, confirm=confirm)


@app.command()
def flat(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Measure the shading of the lens and the light, on a clean white sheet that fills the picture."""
    _run_step(folder, "FLAT", view, json, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def exposure(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    grey: Annotated[
        float | None, Option(show_default="as before", help="The grey value that the card must have, from 40 to 220.")
    ] = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Set the exposure, on a grey card that fills the picture."""
    _run_step(folder, "EXPOSURE", view, json, grey=grey, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def scale(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    pitch: Annotated[
        float | None, Option(show_default="as before", help="The distance from dot to dot along X, in mm.")
    ] = None,
    pitch_along: Annotated[
        float | None, Option(help="The distance from dot to dot along Y, in mm, if it differs.")
    ] = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Measure millimetres per pixel and lens distortion, on the dot sheet from 'station calibrate target'."""
    pitches = {"pitch_mm": pitch, "pitch_along_mm": pitch_along}
    _run_step(folder, "SCALE", view, json, **pitches, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def target(
    folder: FolderArgument = Path(),
    out: Annotated[Path, Option(help="The SVG file to write.")] = Path("target.svg"),
    recipe: Annotated[str | None, Option(help="The name of the recipe.", show_default="the active recipe")] = None,
    view: ViewOption = None,
    field: Annotated[
        tuple[float, float] | None,
        Option(help="The rough width and height of what the camera sees, in mm. Needed if there is no scale."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write a dot sheet for the scale step, in a size that fits the view. Print it at 100%."""
    from station.operations.maintenance import dot_sheet_for, view_calibration

    if out.suffix.lower() != ".svg":
        raise InputError(f"--out {out}: the target is an SVG file, so its name must end in .svg")
    sheet = dot_sheet_for(view_calibration(load_station(folder), view, recipe), field)
    out.write_text(sheet.svg(), "utf-8")
    size = "{:g} x {:g} mm".format(*sheet.size_mm)
    text = f"Wrote {out}: {size}, with a pitch of {sheet.pitch_mm:g} mm. Print it at 100%, and check its rulers."
    print_result(json, {"file": str(out), **asdict(sheet), "size_mm": sheet.size_mm}, text)


@app.command()
def history(folder: FolderArgument = Path(), name: NameOption = None, json: JsonOption = False) -> None:
    """List every version of the calibrations, with the values before and after each step."""
    from station.operations.maintenance import calibration_history

    versions = [each for own in calibration_history(load_station(folder), name).values() for each in own]
    lines = [text for version in versions for text in _lines(version)] or ["This station has not been calibrated yet."]
    print_result(json, {"versions": list(map(_as_json, versions))}, *lines)


@app.command()
def rollback(
    folder: FolderArgument = Path(),
    name: NameOption = None,
    to: Annotated[
        int | None, Option(show_default="the one before", help="A version number from 'station calibrate history'.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Go back to an earlier version of a calibration. The later versions are kept."""
    from station.operations.maintenance import roll_back_calibration

    version = roll_back_calibration(load_station(folder), current_actor(), name, to)
    print_result(json, _as_json(version), *_lines(version))


def _set_held(folder: Path, json: bool, *, held: bool) -> None:
    from station.operations.production import hold_line, resume_line

    status = (hold_line if held else resume_line)(load_station(folder), current_actor())
    state = status.state.name.lower()
    print_result(
        json,
        {"state": state, "ready": status.ready, "held_by": status.held_by},
        f"The line's state is: {state.replace('_', ' ')}",
    )


def _run_step(folder: Path, step: str, view: str | None, json: bool, **settings: Any) -> None:
    from station.operations.maintenance import CONFIRMABLE_CALIBRATION_CODES, run_calibration_step
    from station.vision.calibration import CalibrationStep

    try:
        version = run_calibration_step(load_station(folder), current_actor(), CalibrationStep[step], view, **settings)
    except OperationError as error:
        if error.code == "calibration_pitch":
            raise InputError(f"{error}. Give the pitch in mm with --pitch") from error
        if not error.code.startswith(_FAILED_CHECKS):
            raise
        if json:
            print_json({"refused": error.code, "problems": error.problems})
        can_confirm = error.code in CONFIRMABLE_CALIBRATION_CODES
        hint = ". To keep this measurement anyway, repeat the command with --confirm" if can_confirm else ""
        raise CheckFailed(f"{error}\nThe old calibration stays{hint}") from error
    print_result(json, _as_json(version), *_lines(version))


def _as_json(version: "CalibrationVersion") -> dict[str, Any]:
    values = asdict(version)
    return {**values.pop("note"), **values}


def _lines(version: "CalibrationVersion") -> Iterator[str]:
    note = version.note
    change = f"rollback to {note.restored}" if note.restored else note.step
    yield f"{version.name} {version.number}: {change}, {version.time}, {version.who}" + (
        " (in use)" if version.active else ""
    )
    for name, left in note.as_left.items():
        found = f"{note.as_found[name]:g}" if name in note.as_found else "none"
        yield f"  {name}: found {found}, left {left:g}"
    yield from (f"  confirmed: {warning}" for warning in note.confirmed)
