"""The command `station audit`."""

from dataclasses import asdict
from pathlib import Path

from station.cli.shared.options import (
    AfterOption,
    FolderArgument,
    JsonOption,
    LimitOption,
    load_station,
)
from station.cli.shared.output import print_json, print_lines


def audit(
    folder: FolderArgument = Path(), limit: LimitOption = 50, after: AfterOption = None, json: JsonOption = False
) -> None:
    """Show the audit trail: who changed what, and when."""
    from station.operations.users import audit_value_lines, read_audit_page
    from station.system import display_time, stored_time

    page = read_audit_page(load_station(folder), limit, after)
    if json:
        changes = [{**asdict(change), "time": stored_time(change.time)} for change in page.changes]
        print_json({"changes": changes, "next_after": page.last})
        return
    for change in page.changes:
        who = f"{change.who} ({change.via})"
        print_lines(f"{change.id}  {display_time(change.time)}  {who}  {change.action}  {change.subject}")
        for label, value in (("before", change.before), ("after", change.after)):
            if lines := audit_value_lines(value):
                print_lines(f"    {label}: {'; '.join(lines)}")
    if page.last or not page.changes:
        print_lines(f"To see older entries, add --after {page.last}" if page.last else "No changes.")
