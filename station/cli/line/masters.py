"""The commands of `station masters`."""

import json as json_text
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_json, print_lines, print_result, printable
from station.domain import CheckFailed, OperationError

if TYPE_CHECKING:
    from station.store.audit import StoredMasterCheck

app = typer.Typer(
    name="masters",
    no_args_is_help=True,
    help="Check the station with master parts, which are known good and known bad parts.",
)

_LISTED = 10


@app.command()
def check(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Run a master check on the running line. The command tells you which part to load.

    The line is not ready meanwhile. Ctrl-C cancels the check. The exit code is 1 unless the check passes.
    """
    from station.operations.production import begin_master_check, cancel_master_check, wait_for_master_check
    from station.store.audit import stored_master_checks

    context, actor = load_station(folder), current_actor()
    before = max((each.id for each in stored_master_checks(context, 1)), default=0)
    wait = partial(wait_for_master_check, context, before, lambda name: print_lines(f"Load {name}", stderr=True))
    begin_master_check(context, actor)
    try:
        ended = wait()
    except KeyboardInterrupt:
        cancel_master_check(context, actor)
        ended = wait()
    print_result(json, _as_json(ended), *_lines(ended))
    if ended.outcome == "failed":
        raise CheckFailed("the master check failed. Run 'station masters contain' to list the parts to hold back")
    if not ended.passed:
        raise CheckFailed("the master check was cancelled")


@app.command()
def status(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Show when the next master check is due, and the results of the last ten."""
    from station.operations.production import read_line_status
    from station.store.audit import stored_master_checks

    context = load_station(folder)
    line_status, past = read_line_status(context), stored_master_checks(context, _LISTED)
    masters = line_status.masters if line_status else None
    if json:
        print_json(
            {"running": bool(line_status), "masters": masters and asdict(masters), "checks": list(map(_as_json, past))}
        )
        return
    if line_status is None or masters is None:
        print_lines(
            f"Recipe {line_status.recipe.name} has no master parts." if line_status else "The line is not running."
        )
    elif masters.load:
        print_lines(f"A check is running. Load {masters.load}.")
    elif masters.due:
        print_lines(f"A check is due now: {masters.failure or line_status.fault_detail or masters.due}")
    else:
        print_lines(f"The next check is due in {(masters.seconds_left or 0) // 60:,} min.")
    for each in past:
        print_lines(*_lines(each))


@app.command()
def contain(
    folder: FolderArgument = Path(),
    check: Annotated[
        int | None, Option(help="The number of a failed or overdue check.", show_default="the latest")
    ] = None,
    csv: Annotated[Path | None, Option(dir_okay=False, help="Write the list to this CSV file.")] = None,
    json: JsonOption = False,
) -> None:
    """List the parts to hold back after a failed or overdue check.

    These are the parts that were accepted since the last good check. The line need not be running.
    """
    from station.operations.production import (
        containment_csv,
        count_in_doubt,
        find_containment,
        parts_in_doubt,
    )

    context = load_station(folder)
    if (containment := find_containment(context, check)) is None:
        if csv:
            raise OperationError(
                "no_such_check", "no master check has failed or been overdue, so there is no list to write"
            )
        print_result(json, {"check": None, "parts": []}, "No master check has failed or been overdue.")
        return
    if csv:
        with csv.open("w", encoding="utf-8", newline="") as file:
            file.writelines(containment_csv(context, containment))
    if not containment.complete:
        print_lines("warning: the records file was replaced, so parts in the old file are not listed", stderr=True)
    if json:
        checks = {
            "check": _as_json(containment.check),
            "last_good": containment.last_good and _as_json(containment.last_good),
        }
        # The list is printed part by part, because there may be millions.
        print(json_text.dumps({**checks, "complete": containment.complete, "parts": []}).removesuffix("]}"), end="")
        for index, part in enumerate(parts_in_doubt(context, containment)):
            print(", " if index else "", json_text.dumps(part), sep="", end="")
        print("]}", flush=True)
        return
    print_lines(*_lines(containment.check))
    print_lines(f"Parts accepted since the last good check: {count_in_doubt(context, containment):,}")
    for part in () if csv else parts_in_doubt(context, containment):
        position = part["position_name"] and f"position {part['position_name']}"
        cells = _local_time(part["time"]), f"{part['part_id']:>10}", position, part["recipe"], part["serial"]
        print(printable("  ".join(filter(None, (*cells, "" if part["confirmed"] else "(unconfirmed)")))))


def _as_json(check: "StoredMasterCheck") -> dict[str, object]:
    return {name: value for name, value in asdict(check).items() if name not in ("after_part", "after_time")}


def _lines(check: "StoredMasterCheck") -> Iterator[str]:
    yield f"Check {check.id} of {check.recipe}, {_local_time(check.time)}, by {check.actor}: {check.outcome}"
    for result in check.results:
        yield f"  {result.name}: " + (f"{result.verdict}, as expected" if result.passed else result.detail)


def _local_time(moment: str) -> str:
    from datetime import datetime

    from station.system import display_time

    return display_time(datetime.fromisoformat(moment))
