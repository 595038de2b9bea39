"""The commands `station backup` and `station restore`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.system import lower_process_priority

if TYPE_CHECKING:
    from station.store.backup import BackupHeader

_NEXT_STEPS = (
    "The line will start in the stopped state, because a stop or a failed master check after the backup is not known.",
    "1. If you withdrew a release after the backup, it is valid again. Withdraw it again.",
    "2. The station file names the old PC's cameras. For any other camera, enter its serial number, calibrate it, and "
    "release each recipe on it.",
    "3. Run 'station check'.",
    "4. Run the master check, or 'station reset' if the recipe has no master parts.",
)


def backup(
    target: Annotated[
        Path, Argument(help="A new folder for the backup. In an existing folder, a dated subfolder is made.")
    ],
    folder: FolderArgument = Path(),
    frames: Annotated[bool, Option(help="Include the stored images.")] = True,
    verify: Annotated[
        bool, Option("--verify", help="Check the backup in TARGET for damage, instead of making one.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Copy everything that a spare PC needs to take over. The line can keep running."""
    _run_in_background()
    from station.operations.maintenance import create_backup
    from station.store.backup import verify_backup

    with progress_bars() as progress:
        if verify:
            header = verify_backup(target, progress)
        else:
            target, header = create_backup(folder, current_actor(), target, progress, frames=frames)
    left_out = (
        [f"Left out, because they do not belong to the station: {', '.join(header.left_out)}"]
        if header.left_out
        else []
    )
    _print_backup(
        header, {"backup": str(target)}, [f"{target} is {'undamaged' if verify else 'written'}.", *left_out], json
    )


def restore(
    backup: Annotated[Path, Argument(help="The folder of the backup.")],
    folder: Annotated[Path, Argument(help="A new or empty folder for the station.")],
    data: Annotated[
        Path | None, Option(help="Put the records in this new or empty folder, for example on another disk.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check a backup for damage, and make a station folder from it."""
    _run_in_background()
    from station.store.backup import restore_backup

    with progress_bars() as progress:
        header = restore_backup(backup, current_actor(), folder, progress, data)
    moved = [f"{'.'.join(map(str, key))} now names the copy, {place}." for key, place in header.moved]
    where = f"Restored to {folder}, with the records in {load_station(folder).database.parent}."
    notes = [f"{where} Parts that ran after the backup have no record there.", *moved, *_NEXT_STEPS]
    _print_backup(header, {"backup": str(backup), "folder": str(folder)}, notes, json)


def _run_in_background() -> None:
    """Leave the CPU to a running line. Treat SIGTERM like Ctrl-C, which leaves nothing half done."""
    lower_process_priority()
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _print_backup(header: "BackupHeader", places: dict[str, str], notes: list[str], json: bool) -> None:
    from station.system import display_time, stored_time

    if json:
        moved = {".".join(map(str, key)): place for key, place in header.moved}
        print_json(places | header.model_dump() | {"time": stored_time(header.time), "moved": moved})
        return
    records = f"records up to number {header.last_record}" if header.last_record else "no records"
    without = f" ({header.frames_left_out:,} left out)" if header.frames_left_out else ""
    facts = f"{records}, frames of {header.frames:,} parts{without}, {header.bytes / 1e6:,.0f} MB"
    print_lines(f"Station {header.station} at {display_time(header.time)}: {facts}.", *notes)
