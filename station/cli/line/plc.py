"""The commands of `station plc`."""

import csv
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from typer import Option

from station.cli.shared.options import JsonOption
from station.cli.shared.output import print_json
from station.domain import MAX_POSITIONS, InputError, Reason

app = typer.Typer(name="plc", no_args_is_help=True, help="Print the tables that the PLC's programmer needs.")


@app.command("map")
def register_map(
    base_address: Annotated[
        int, Option(min=0, max=65_000, help="The address of the first register, as in the station file.")
    ] = 0,
    positions: Annotated[
        int, Option(min=0, max=MAX_POSITIONS, help="List the detail blocks of this many nests or loose parts.")
    ] = 0,
    slots: Annotated[int, Option(help="The number of slots for detail blocks: 1, 2, 4 or 8, as in plc.details.")] = 8,
    details_address: Annotated[
        int, Option(min=184, max=65_535, help="The address of the first detail block, as in plc.details.")
    ] = 200,
    json: JsonOption = False,
) -> None:
    """Print the Modbus registers as CSV. The addresses count from 0. Blocks past address 65535 are left out."""
    from station.config import DetailArea
    from station.devices.plc import detail_register_list, register_list

    if slots not in (1, 2, 4, 8):
        raise InputError(f"--slots is {slots}, but it must be 1, 2, 4 or 8")
    area = DetailArea.model_validate({"positions": positions, "slots": slots, "address": details_address})
    rows = [*register_list(base_address), *detail_register_list(base_address, area)]
    _print_table(("address", "registers", "writer", "name", "meaning"), rows, json=json)


@app.command()
def codes(json: JsonOption = False) -> None:
    """Print every reason code and fault code as CSV, with its meaning and its remedy."""
    rows = ((int(reason), reason.slug, reason.meaning, reason.remedy) for reason in Reason)
    _print_table(("code", "name", "meaning", "remedy"), rows, json=json)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, json: bool) -> None:
    if json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *rows])
