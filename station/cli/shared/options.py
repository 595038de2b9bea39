"""The arguments and options that several commands have, and the station and the person that a command acts for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from station.config import StationContext
    from station.domain import Actor

FIRST_EXAMPLE = "valve-spool"

FolderArgument = Annotated[Path, Argument(help="The station's folder, or its station file.")]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else, on standard output.")]
RecipeOption = Annotated[str, Option("--recipe", "-r", help="The name of a recipe, or the path of its file.")]
ImagesOption = Annotated[
    list[str] | None,
    Option(help="Use these images instead of rendered parts: a file, a folder, or a pattern in quotes. Repeatable."),
]
Device = Literal["cpu", "openvino", "cuda", "tensorrt"]
DeviceOption = Annotated[Device, Option(help="The runtime for the models. cuda and tensorrt need an NVIDIA GPU.")]
MqttOption = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Publish the results to this MQTT broker, without TLS or a login.")
]
SinceOption = Annotated[str, Option(help="Only parts from this local time on, such as '2025-03-31 14:30'.")]
UntilOption = Annotated[str, Option(help="Only parts from before this local time.")]
LimitOption = Annotated[int, Option(min=1, max=100_000, help="The number of entries to show, newest first.")]
AfterOption = Annotated[
    int | None, Option(min=0, max=2**62, help="Continue with the entries that are older than the one of this number.")
]


def load_station(folder: Path) -> "StationContext":
    from station.config import StationContext

    return StationContext.load(folder)


def current_actor() -> "Actor":
    """Give the person who runs the command, for the audit trail."""
    from station.operations.production import command_line_actor

    return command_line_actor()
