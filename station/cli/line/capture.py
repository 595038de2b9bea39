"""The command `station capture`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import console, print_json, print_lines
from station.cli.shared.progress import temporary_bar
from station.domain import CheckFailed, Reason


def capture(
    name: Annotated[str, Argument(help="The name of the capture. Its frames are added to the folder captures/NAME.")],
    folder: FolderArgument = Path(),
    count: Annotated[int, Option(min=1, help="The number of parts to capture, up to 10,000.")] = 100,
    recipe: Annotated[
        str | None, Option(help="The recipe whose views and lights to use.", show_default="the active recipe")
    ] = None,
    exposure_us: Annotated[
        float | None, Option(help="Use this exposure time, in microseconds, instead of the recipe's.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Store frames of a new product from the running line, to train a model on them.

    The PLC is told to reject every part meanwhile. Press Ctrl-C to end the capture early.
    """
    from station.operations.production import (
        begin_capture,
        end_capture,
        open_capture,
        read_line_status,
        wait_for_capture,
    )

    context, actor = load_station(folder), current_actor()
    started = begin_capture(context, actor, name, count=count, recipe=recipe, exposure_us=exposure_us).capture
    assert started is not None
    console(stderr=True).print(f"Feed {count:,} parts. The PLC is told to reject them all.")
    try:
        with temporary_bar() as progress:
            task = progress.add_task("Capturing", total=started.count)
            ended = wait_for_capture(context, started, lambda taken: progress.update(task, completed=taken))
    except KeyboardInterrupt:
        ended = end_capture(context, actor).capture or started
    stored = open_capture(context, ended.name)
    if json:
        taken = {"taken": ended.taken, "lost": ended.lost, "problem": ended.problem}
        print_json({"name": stored.name, "folder": str(stored.folder), **taken, "frames": stored.counts})
    else:
        print_lines(f"Took {ended.taken:,} of {count:,} parts, into {stored.folder / 'unsorted'}")
        if ended.lost:
            print_lines(f"{ended.lost:,} could not be stored: {ended.problem}")
        print_lines(f'Sort them into good and bad, then run: station teach "{stored.folder}"')
    if (status := read_line_status(context)) and status.fault == Reason.CAPTURE_ENDED:
        console(stderr=True).print("The line has stopped. Take the new product off the belt, then run: station reset")
    if ended.taken < count and ended.problem:
        raise CheckFailed(f"the capture ended {count - ended.taken:,} parts early: {ended.problem}")
