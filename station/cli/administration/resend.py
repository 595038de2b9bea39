"""The command `station resend`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_result
from station.system import lower_process_priority


def resend(
    first: Annotated[int, Option(help="The sequence number of the first result to send.")],
    folder: FolderArgument = Path(),
    last: Annotated[
        int | None,
        Option(help="The sequence number of the last result to send.", show_default="the last that was sent"),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Send results to the MQTT broker again. The line can keep running."""
    lower_process_priority()
    from station.plant.mqtt import resend_results

    done = resend_results(load_station(folder), current_actor(), first, last)
    gone = f" {done.gone:,} are no longer stored." if done.gone else ""
    print_result(json, asdict(done), f"Sent {done.sent:,} again, from sequence {done.first} to {done.last}.{gone}")
