"""`station resend`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import console, print_json
from station.system.priority import lower_process_priority


def resend(
    first: Annotated[int, typer.Option(help="The sequence number of the first result to send.")],
    folder: FolderArgument = Path(),
    last: Annotated[int | None, typer.Option(help="That of the last. By default, the last that was sent.")] = None,
    json: JsonOption = False,
) -> None:
    """Send results to the MQTT broker again, also while the line runs."""
    lower_process_priority()
    from station.config.station_file import StationContext
    from station.operations.production.line import command_line_actor
    from station.plant.mqtt.resending import resend_results

    done = resend_results(StationContext.load(folder), command_line_actor(), first, last)
    if json:
        print_json(asdict(done))
        return
    gone = f" {done.gone:,} are no longer stored." if done.gone else ""
    console().print(f"Sent {done.sent:,} again, of sequence {done.first} to {done.last}.{gone}")
