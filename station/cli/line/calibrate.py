"""`station calibrate`."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import print_json, print_lines
from station.domain.errors import CheckFailed, InputError, OperationError

if TYPE_CHECKING:
    from station.store.audit.calibrations import CalibrationVersion

app = typer.Typer(
    name="calibrate", help="Calibrate the running line's cameras: hold, the four steps, resume.", no_args_is_help=True
)

ViewOption = Annotated[str | None, typer.Option(help="A view of the recipe.", show_default="the first")]
ConfirmOption = Annotated[bool, typer.Option("--confirm", help="Keep the measurement that you were just warned about.")]
PercentOption = Annotated[
    float | None, typer.Option(help="Shoot the target at this share of the view's exposure.", show_default="as before")
]
NameOption = Annotated[str | None, typer.Option(help="The calibration, where the station has several.")]
_FAILED_CHECKS = ("target_", "calibration_far", "calibration_residual", "calibration_unsteady", "calibration_exposure")


@app.command()
def hold(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Keep the line not ready until 'resume', so that a target can lie under the camera."""
    _hold(folder, json, held=True)


@app.command()
def resume(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Let the line run again, once the target is out and the lens uncapped."""
    _hold(folder, json, held=False)


@app.command()
def dark(
    folder: FolderArgument = Path(), view: ViewOption = None, confirm: ConfirmOption = False, json: JsonOption = False
) -> None:
    """Measure the black level, with the lens capped."""
    _step(folder, "DARK", view, json, confirm=confirm)


@app.command()
def flat(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Measure the shading of lens and light, on a clean white sheet that fills the field."""
    _step(folder, "FLAT", view, json, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def exposure(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    grey: Annotated[float | None, typer.Option(help="What the card is to read.", show_default="as before")] = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Set the exposure on a grey card that fills the field."""
    _step(folder, "EXPOSURE", view, json, grey=grey, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def scale(
    folder: FolderArgument = Path(),
    view: ViewOption = None,
    pitch: Annotated[float | None, typer.Option(help="From dot to dot, in mm.", show_default="as before")] = None,
    pitch_along: Annotated[float | None, typer.Option(help="Along the sheet's Y, if it differs.")] = None,
    exposure_percent: PercentOption = None,
    confirm: ConfirmOption = False,
    json: JsonOption = False,
) -> None:
    """Measure millimetres per pixel and the lens's distortion, on the sheet from 'target'."""
    pitches = {"pitch_mm": pitch, "pitch_along_mm": pitch_along}
    _step(folder, "SCALE", view, json, **pitches, exposure_percent=exposure_percent, confirm=confirm)


@app.command()
def target(
    folder: FolderArgument = Path(),
    out: Annotated[Path, typer.Option(help="The SVG file to write.")] = Path("target.svg"),
    recipe: Annotated[str | None, typer.Option(help="A recipe's name.", show_default="the active one")] = None,
    view: ViewOption = None,
    field: Annotated[
        tuple[float, float] | None, typer.Option(help="The field's rough width and height, in mm.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write the sheet of dots for 'scale', fitted to the view's field."""
    from station.config.station_file import StationContext
    from station.operations.maintenance import calibration

    if out.suffix.lower() != ".svg":
        raise InputError(f"--out {out}: the target is an SVG file, so its name must end in .svg")
    sheet = calibration.dot_sheet_for(calibration.view_calibration(StationContext.load(folder), view, recipe), field)
    out.write_text(sheet.svg(), "utf-8")
    if json:
        print_json({"file": str(out), **asdict(sheet), "size_mm": sheet.size_mm})
    else:
        size = "{:g} x {:g} mm".format(*sheet.size_mm)
        print_lines(
            f"Wrote {out}: {size}, with a pitch of {sheet.pitch_mm:g} mm. Print it at 100%, and check its rulers."
        )


@app.command()
def history(folder: FolderArgument = Path(), name: NameOption = None, json: JsonOption = False) -> None:
    """List every version, with what was found and what was left."""
    from station.config.station_file import StationContext
    from station.operations.maintenance import calibration

    entries = [
        entry for own in calibration.calibration_history(StationContext.load(folder), name).values() for entry in own
    ]
    if json:
        print_json({"versions": [_as_json(entry) for entry in entries]})
    elif not entries:
        print_lines("This station has calibrated nothing yet.")
    else:
        for entry in entries:
            _show(entry, json=False)


@app.command()
def rollback(
    folder: FolderArgument = Path(),
    name: NameOption = None,
    to: Annotated[int | None, typer.Option(help="A number from 'history'.", show_default="the one before")] = None,
    json: JsonOption = False,
) -> None:
    """Go back to an earlier version. The later ones are kept."""
    from station.config.station_file import StationContext
    from station.operations.maintenance import calibration
    from station.operations.production import line

    _show(calibration.roll_back_calibration(StationContext.load(folder), line.command_line_actor(), name, to), json)


def _hold(folder: Path, json: bool, *, held: bool) -> None:
    from station.config.station_file import StationContext
    from station.operations.production import line

    status = (line.hold_line if held else line.resume_line)(StationContext.load(folder), line.command_line_actor())
    state = status.state.name.lower()
    if json:
        print_json({"state": state, "ready": status.ready, "held_by": status.held_by})
    else:
        print_lines(f"The line's state is: {state.replace('_', ' ')}")


def _step(folder: Path, step: str, view: str | None, json: bool, **settings: Any) -> None:
    from station.config.station_file import StationContext
    from station.operations.maintenance import calibration
    from station.operations.production import line
    from station.vision.calibration.values import CalibrationStep

    try:
        entry = calibration.run_calibration_step(
            StationContext.load(folder), line.command_line_actor(), CalibrationStep[step], view, **settings
        )
    except OperationError as refusal:
        if refusal.code == "calibration_pitch":
            raise InputError(f"{refusal}; --pitch takes it, in mm") from refusal
        if not refusal.code.startswith(_FAILED_CHECKS):
            raise
        if json:
            print_json({"refused": refusal.code, "problems": refusal.problems})
        hint = (
            ". To keep this very measurement, repeat the command with --confirm"
            if refusal.code in calibration.CONFIRMABLE_CALIBRATION_CODES
            else ""
        )
        raise CheckFailed(f"{refusal}\nThe old calibration stays{hint}") from refusal
    _show(entry, json)


def _as_json(entry: "CalibrationVersion") -> dict[str, Any]:
    values = asdict(entry)
    return {**values.pop("note"), **values}


def _show(entry: "CalibrationVersion", json: bool) -> None:
    if json:
        print_json(_as_json(entry))
        return
    note = entry.note
    what = f"rollback to {note.restored}" if note.restored else note.step
    print_lines(
        f"{entry.name} {entry.number}: {what}, {entry.time}, {entry.who}" + (" (in use)" if entry.active else "")
    )
    for figure in note.as_left:
        print_lines(f"  {figure}: found {_figure(note.as_found, figure)}, left {_figure(note.as_left, figure)}")
    for doubt in note.confirmed:
        print_lines(f"  confirmed: {doubt}")


def _figure(figures: Mapping[str, float], name: str) -> str:
    return f"{figures[name]:g}" if name in figures else "none"
