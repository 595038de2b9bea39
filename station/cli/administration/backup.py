"""`station backup` and `station restore`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import print_json, print_lines
from station.system.priority import lower_process_priority

if TYPE_CHECKING:
    from station.store.backup.contents import BackupHeader

_STOPPED = (
    "The line will start stopped, as a stop or a failed master check after the backup is forgotten. "
    "A release that was withdrawn after the backup holds again, so withdraw it first. "
    "Then run the master check, or 'station reset' if the recipe has no masters."
)
_CAMERAS = (
    "The station file still names the old PC's cameras. With any other, the line is not ready until that camera's "
    "serial is entered, it is calibrated, and each recipe is released on it. Go on with 'station check'."
)


def backup(
    target: Annotated[Path, typer.Argument(help="A new folder, or an existing one that gets a dated backup.")],
    folder: FolderArgument = Path(),
    frames: Annotated[bool, typer.Option(help="Take the kept frames along.")] = True,
    verify: Annotated[bool, typer.Option("--verify", help="Make none, but check the backup at TARGET.")] = False,
    json: JsonOption = False,
) -> None:
    """Copy everything that a spare PC needs, also while the line runs."""
    _begin()
    from station.cli.shared.progress import progress_bars
    from station.operations.maintenance.backup import create_backup
    from station.operations.maintenance.restore import verify_backup
    from station.operations.production import line

    with progress_bars() as progress:
        if verify:
            header = verify_backup(target, progress)
        else:
            target, header = create_backup(folder, line.command_line_actor(), target, progress, frames=frames)
    left_out = [f"Not part of the station, and so not in it: {', '.join(header.left_out)}"] if header.left_out else []
    _report(header, {"backup": str(target)}, [f"{target} is {'sound' if verify else 'written'}.", *left_out], json)


def restore(
    backup: Annotated[Path, typer.Argument(help="The backup's folder.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for the station.")],
    data: Annotated[Path | None, typer.Option(help="A new or empty folder for the records, on another disk.")] = None,
    json: JsonOption = False,
) -> None:
    """Verify a backup, and make a station of it."""
    _begin()
    from station.cli.shared.progress import progress_bars
    from station.config.station_file import StationContext
    from station.operations.maintenance.restore import restore_backup
    from station.operations.production import line

    with progress_bars() as progress:
        header = restore_backup(backup, line.command_line_actor(), folder, progress, data)
    moved = [f"{'.'.join(map(str, key))} now names the copy, {place}." for key, place in header.moved]
    where = f"Restored to {folder}, with the records in {StationContext.load(folder).database.parent}."
    said = [f"{where} Parts after the backup have no record there.", *moved, _STOPPED, _CAMERAS]
    _report(header, {"backup": str(backup), "folder": str(folder)}, said, json)


def _begin() -> None:
    """A line may run on this PC. Being stopped is like Ctrl-C, which leaves nothing half done."""
    lower_process_priority()
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _report(header: "BackupHeader", places: dict[str, str], said: list[str], json: bool) -> None:
    from station.system.timestamps import display_time, stored_time

    if json:
        moved = {".".join(map(str, key)): place for key, place in header.moved}
        print_json(places | header.model_dump() | {"time": stored_time(header.time), "moved": moved})
        return
    records = f"records up to number {header.last_record}" if header.last_record else "no records"
    without = f" ({header.frames_left_out:,} left out)" if header.frames_left_out else ""
    facts = f"{records}, frames of {header.frames:,} parts{without}, {header.bytes / 1e6:,.0f} MB"
    print_lines(f"Station {header.station} at {display_time(header.time)}: {facts}.", *said)
