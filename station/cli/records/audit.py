"""`station audit`."""

from dataclasses import asdict
from pathlib import Path

from station.cli.shared.output import AfterOption, FolderArgument, JsonOption, LimitOption, print_json, print_lines


def audit(
    folder: FolderArgument = Path(), limit: LimitOption = 50, after: AfterOption = None, json: JsonOption = False
) -> None:
    """Show who changed what, and when."""
    from station.config.station_file import StationContext
    from station.operations.users.audit import lines_of, trail
    from station.store.times import shown, stored

    page = trail(StationContext.load(folder), limit, after)
    if json:
        changes = [{**asdict(change), "time": stored(change.time)} for change in page.changes]
        print_json({"changes": changes, "next_after": page.last})
        return
    for change in page.changes:
        heading = f"{change.id}  {shown(change.time)}  {change.who} ({change.via})  {change.action}  {change.subject}"
        print_lines(heading)
        for label, value in (("before", change.before), ("after", change.after)):
            if lines := lines_of(value):
                print_lines(f"    {label}: {'; '.join(lines)}")
    if page.last or not page.changes:
        print_lines(f"For older ones: --after {page.last}" if page.last else "No changes.")
