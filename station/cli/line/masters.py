"""`station masters`."""

import json as json_text
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import console, print_json, print_lines, printable
from station.domain.errors import CheckFailed, OperationError

if TYPE_CHECKING:
    from station.config.station_file import StationContext
    from station.store.audit.master_checks import StoredMasterCheck

app = typer.Typer(name="masters", help="Prove the station on known good and known bad parts.", no_args_is_help=True)

_LOOK_S = 0.2
_PATIENCE_S = 15
_LISTED = 10


@app.command()
def check(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Run a check on the running line, which is not ready meanwhile. Ctrl-C cancels it."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.store.audit.master_checks import stored_master_checks

    context, actor = StationContext.load(folder), line.command_line_actor()
    before = max((each.id for each in stored_master_checks(context, 1)), default=0)
    line.begin_master_check(context, actor)
    try:
        ended = _follow(context, before)
    except KeyboardInterrupt:
        line.cancel_master_check(context, actor)
        ended = _follow(context, before)
    if json:
        print_json(_as_json(ended))
    else:
        _print(ended)
    if ended.outcome == "failed":
        raise CheckFailed("the master check failed; 'station masters contain' lists the parts to hold back")
    if not ended.passed:
        raise CheckFailed("the master check was cancelled")


@app.command()
def status(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Say when the next check is due, and how the last ones went."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.store.audit.master_checks import stored_master_checks

    context = StationContext.load(folder)
    now, past = line.read_line_status(context), stored_master_checks(context, _LISTED)
    masters = now.masters if now else None
    if json:
        print_json({"running": bool(now), "masters": masters and asdict(masters), "checks": list(map(_as_json, past))})
        return
    if now is None or masters is None:
        print_lines(f"Recipe {now.recipe.name} has no master parts." if now else "The line is not running.")
    elif masters.load:
        print_lines(f"A check is running. Load {masters.load}.")
    elif masters.due:
        print_lines(f"A check is due now: {masters.failure or now.fault_detail or masters.due}")
    else:
        print_lines(f"The next check is due in {(masters.seconds_left or 0) // 60:,} min.")
    for each in past:
        _print(each)


@app.command()
def contain(
    folder: FolderArgument = Path(),
    check: Annotated[int | None, typer.Option(help="A failed or overdue check; by default the latest.")] = None,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the list to this file.")] = None,
    json: JsonOption = False,
) -> None:
    """List every part that was accepted since the last good check."""
    from station.config.station_file import StationContext
    from station.operations.production.containment import (
        containment_csv,
        count_in_doubt,
        find_containment,
        parts_in_doubt,
    )

    context = StationContext.load(folder)
    if (held := find_containment(context, check)) is None:
        if csv:
            raise OperationError(
                "no_such_check", "no master check has failed or been overdue, so there is no list to write"
            )
        print('{"check": null, "parts": []}' if json else "No master check has failed or been overdue.")
        return
    if csv:
        with csv.open("w", encoding="utf-8", newline="") as file:
            file.writelines(containment_csv(context, held))
    if not held.complete:
        console(stderr=True).print("warning: the records were replaced meanwhile; parts in the old file are not listed")
    if json:
        around = {"check": _as_json(held.check), "last_good": held.last_good and _as_json(held.last_good)}
        # Part by part, as there may be millions.
        print(json_text.dumps({**around, "complete": held.complete, "parts": []}).removesuffix("]}"), end="")
        for at, part in enumerate(parts_in_doubt(context, held)):
            print(", " if at else "", json_text.dumps(part), sep="", end="")
        print("]}", flush=True)
        return
    _print(held.check)
    print_lines(f"Parts accepted since the last good check: {count_in_doubt(context, held):,}")
    for part in () if csv else parts_in_doubt(context, held):
        cells = _local(part["time"]), f"{part['part_id']:>10}", part["recipe"], part["serial"]
        print(printable("  ".join(filter(None, (*cells, "" if part["confirmed"] else "(unconfirmed)")))))


def _follow(context: "StationContext", after: int) -> "StoredMasterCheck":
    """Until the check is over and stored whole. A device's fault hides the state for a while, and ends no check."""
    from station.domain.plc_interface import StationState
    from station.operations.production import line
    from station.store.audit.master_checks import stored_master_checks

    asked, seen = None, time.monotonic()
    while time.monotonic() - seen < _PATIENCE_S:
        found = [each for each in stored_master_checks(context) if each.id > after and each.outcome != "overdue"]
        # A failed check is stored at once, and goes on to its last master.
        if found and (found[-1].outcome != "failed" or len(found) > 1):
            return found[-1]
        now = line.read_line_status(context)
        load, results = (now.masters.load, now.masters.results) if now and now.masters else (None, ())
        if load or (now and now.state == StationState.CHECKING_MASTERS):
            seen = time.monotonic()
        elif found and len(found[-1].results) >= len(results):
            return found[-1]
        if load not in (None, asked):
            asked = load
            print_lines(f"Load {load}", stderr=True)
        time.sleep(_LOOK_S)
    raise OperationError("no_answer", "the line did not finish the check; see 'station status'")


def _as_json(check: "StoredMasterCheck") -> dict[str, object]:
    return {name: value for name, value in asdict(check).items() if name not in ("after_part", "after_time")}


def _print(check: "StoredMasterCheck") -> None:
    print_lines(f"Check {check.id} of {check.recipe}, {_local(check.time)}, by {check.actor}: {check.outcome}")
    for result in check.results:
        print_lines(f"  {result.name}: " + (f"{result.verdict}, as it must be" if result.passed else result.detail))


def _local(moment: str) -> str:
    from datetime import datetime

    from station.system.timestamps import display_time

    return display_time(datetime.fromisoformat(moment))
