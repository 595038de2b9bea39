"""The command `station repair`."""

from pathlib import Path

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_json, print_lines
from station.cli.shared.progress import progress_bars


def repair(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Repair damaged data files. Stop the station first.

    Everything that can still be read is saved. The damaged files are kept, and the audit trail notes what was lost.
    """
    from station.operations.maintenance import repair_station

    with progress_bars() as progress:
        repairs = repair_station(load_station(folder), current_actor(), progress)
    if json:
        print_json({"repairs": [each.as_json() for each in repairs]})
        return
    for each in repairs:
        kept = [f"    The damaged file is kept in {each.kept}."] if each.kept else []
        print_lines(f"{each.file}: {each.damage}.", f"    {each.result[0].upper()}{each.result[1:]}.", *kept)
    print_lines("Next, run 'station check'." if repairs else "No data file is damaged. Nothing was changed.")
