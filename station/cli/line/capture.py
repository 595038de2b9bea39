"""`station capture`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import console, print_json, print_lines
from station.cli.shared.progress import temporary_bar
from station.domain.errors import CheckFailed, OperationError
from station.domain.reasons import Reason

if TYPE_CHECKING:
    from station.config.station_file import StationContext
    from station.domain.status import CaptureStatus

_LOOK_S = 0.25
_PATIENCE_S = 15


def capture(
    name: Annotated[str, typer.Argument(help="The frames go to captures/NAME, beside any that are there.")],
    folder: FolderArgument = Path(),
    count: Annotated[int, typer.Option(min=1, help="How many parts to take.")] = 100,
    recipe: Annotated[str | None, typer.Option(help="Whose views and lights to use; by default the active.")] = None,
    exposure_us: Annotated[float | None, typer.Option(help="In place of the recipe's exposure.")] = None,
    json: JsonOption = False,
) -> None:
    """Store the running line's frames of a new product, while the PLC sees rejects. Ctrl-C ends it early."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.production.capture import open_capture

    context, actor = StationContext.load(folder), line.command_line_actor()
    begun = line.begin_capture(context, actor, name, count=count, recipe=recipe, exposure_us=exposure_us).capture
    assert begun is not None
    console(stderr=True).print(f"Feed {count:,} parts. The PLC is told to reject them all.")
    try:
        ended = _follow(context, begun)
    except KeyboardInterrupt:
        ended = line.end_capture(context, actor).capture or begun
    found = open_capture(context, ended.name)
    if json:
        taken = {"taken": ended.taken, "lost": ended.lost, "problem": ended.problem}
        print_json({"name": found.name, "folder": str(found.folder), **taken, "frames": found.counts})
    else:
        print_lines(f"Took {ended.taken:,} of {count:,} parts, into {found.folder / 'unsorted'}")
        if ended.lost:
            print_lines(f"{ended.lost:,} could not be kept: {ended.problem}")
        print_lines(f'Sort them into good and bad, then run: station teach "{found.folder}"')
    if (now := line.read_line_status(context)) and now.fault == Reason.CAPTURE_ENDED:
        console(stderr=True).print("The line has stopped. Take the new product off the belt, then run: station reset")
    if ended.taken < count and ended.problem:
        raise CheckFailed(f"the capture is short of {count - ended.taken:,} parts: {ended.problem}")


def _follow(context: "StationContext", capture: "CaptureStatus") -> "CaptureStatus":
    from station.operations.production import line

    with temporary_bar() as progress:
        task = progress.add_task("Capturing", total=capture.count)
        seen = time.monotonic()
        while capture.running:
            time.sleep(_LOOK_S)
            status = line.read_line_status(context)
            if status and status.capture and status.capture.name == capture.name:
                capture, seen = status.capture, time.monotonic()
                progress.update(task, completed=capture.taken)
            elif status or time.monotonic() - seen > _PATIENCE_S:
                raise OperationError("no_line", f"lost the line after {capture.taken:,} parts, whose frames are kept")
    return capture
