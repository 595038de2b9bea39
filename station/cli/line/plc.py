"""`station plc`: tables for the PLC's programmer."""

import csv
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from station.cli.shared.options import JsonOption
from station.cli.shared.output import print_json
from station.domain.reasons import Reason

app = typer.Typer(name="plc", help="Tables for the PLC's programmer.", no_args_is_help=True)


@app.command("map")
def register_map(
    base_address: Annotated[int, typer.Option(min=0, max=65_000, help="As in the station file.")] = 0,
    json: JsonOption = False,
) -> None:
    """Print the registers as CSV. Addresses count from 0."""
    from station.devices.plc.registers import register_list

    _print_table(("address", "registers", "writer", "name", "meaning"), register_list(base_address), json=json)


@app.command()
def codes(json: JsonOption = False) -> None:
    """Print every reason and fault code, with its remedy, as CSV."""
    rows = ((int(reason), reason.slug, reason.meaning, reason.remedy) for reason in Reason)
    _print_table(("code", "name", "meaning", "remedy"), rows, json=json)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, json: bool) -> None:
    if json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *rows])
