"""The commands `station status` and `station reset`."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import typer

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import CHECK_FAILED, console, print_json, print_result
from station.domain import LineStatus, MasterStatus


def status(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Show the running line's state, recipe and devices.

    The exit code is 1 if the line is not running.
    """
    from station.operations.production import read_line_status
    from station.store.repair import records_damage_message

    context = load_station(folder)
    line_status = read_line_status(context)
    if line_status:
        _print_status(line_status, json=json)
        return
    damage = records_damage_message(context)
    advice = damage or "Start it with 'station run'"
    print_result(
        json,
        {"running": False, **({"problem": damage} if damage else {})},
        f"No line answers in {context.folder}. {advice}.",
    )
    raise typer.Exit(CHECK_FAILED)


def reset(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Let a stopped line run again. Find and remove the cause of the stop first."""
    from station.operations.production import reset_line

    _print_status(reset_line(load_station(folder), current_actor()), json=json)


def _print_status(status: LineStatus, *, json: bool) -> None:
    if json:
        names = {"state": status.state.name.lower(), "notice": status.notice.name.lower()}
        fault = {"fault": status.fault.slug if status.fault else None, "fault_code": int(status.fault or 0)}
        print_json({"running": True, **asdict(status), **names, **fault})
        return
    for label, text in _lines(status):
        console().print(f"{label:9}{''.join(c if c.isprintable() else ' ' for c in text)}")


def _lines(status: LineStatus) -> Iterator[tuple[str, str]]:
    recipe = status.recipe
    yield "state", f"{status.state.name.lower().replace('_', ' ')}; ready is {status.ready:d}"
    if status.fault:
        yield "fault", f"{status.fault:d}, {status.fault_detail}. {status.fault.remedy}"
    if status.notice:
        yield "notice", status.notice_detail
    release = (
        "released" if recipe.released else "not released"
    ) + "; trained only on rendered parts" * recipe.rendered_only
    yield "recipe", f"{recipe.name}, number {recipe.number}, version {recipe.version} ({release})"
    if status.switch_problem:
        yield "switch", f"failed: {status.switch_problem}"
    if status.masters:
        yield "masters", _master_check_text(status.masters)
    if (capture := status.capture) and capture.running:
        yield "capture", f"{capture.name}: {capture.taken} of {capture.count} parts"
    if status.drift:
        yield "drift", ", ".join(f"{name} at {share:.0%} of its limit" for name, share in status.drift.items())
    for device in status.devices:
        health = f"fault {device.fault:d}, {device.detail}" if device.fault else "works"
        yield device.kind, f"{device.name}{' (simulated)' * device.simulated}: {health}"


def _master_check_text(masters: MasterStatus) -> str:
    if masters.load:
        return f"load {masters.load}"
    return f"due ({masters.due})" if masters.due else f"due in {timedelta(seconds=masters.seconds_left or 0)}"
