"""`station repair`."""

from pathlib import Path

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import print_json, print_lines


def repair(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Save all that can be read from damaged data files, keep the damaged files, and note what is lost."""
    from station.cli.shared.progress import progress_bars
    from station.config.station_file import StationContext
    from station.operations.maintenance.repair import repair_station
    from station.operations.production import line

    with progress_bars() as progress:
        repairs = repair_station(StationContext.load(folder), line.command_line_actor(), progress)
    if json:
        print_json({"repairs": [each.as_json() for each in repairs]})
        return
    for each in repairs:
        kept = [f"    The damaged file is kept in {each.kept}."] if each.kept else []
        print_lines(f"{each.file}: {each.damage}.", f"    {each.result[0].upper()}{each.result[1:]}.", *kept)
    print_lines("Go on with 'station check'." if repairs else "No data file is damaged. Nothing was changed.")
