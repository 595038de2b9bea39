"""The table of the line's commands."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from station.domain import PlcCommand
from station.line.commands.calibration import Calibrate, TakeLiveFrame
from station.line.commands.capture import BeginCapture, EndCapture
from station.line.commands.jobs import EndJob, StartJob
from station.line.commands.masters import BeginMasterCheck, CancelMasterCheck
from station.line.commands.operating import Hold, Reset, Resume
from station.line.commands.recipes import ReloadRecipe, UseRecipe
from station.line.commands.request import Request
from station.line.commands.status import GetLastPart, GetStatus

if TYPE_CHECKING:
    from station.recipe import LoadedRecipe

COMMANDS: Mapping[str, type[Request[Any]]] = {
    "status": GetStatus,
    "last_part": GetLastPart,
    "reset": Reset,
    "hold": Hold,
    "resume": Resume,
    "use_recipe": UseRecipe,
    "reload": ReloadRecipe,
    "begin_master_check": BeginMasterCheck,
    "cancel_master_check": CancelMasterCheck,
    "shoot": TakeLiveFrame,
    "calibrate": Calibrate,
    "begin_capture": BeginCapture,
    "end_capture": EndCapture,
    "start_job": StartJob,
    "end_job": EndJob,
}
"""Every request, under the name that it has on the channel."""

PLC_COMMANDS: Mapping[PlcCommand, Callable[[int, "LoadedRecipe"], Request[Any]]] = {
    PlcCommand.CHANGE_RECIPE: lambda argument, _active: UseRecipe(recipe=argument),
    PlcCommand.CHECK_MASTERS: lambda _argument, _active: BeginMasterCheck(),
    PlcCommand.CALIBRATE: Calibrate.from_plc,
}
"""Makes the request for each PLC command, from the command's argument and the active recipe.

`PlcCommand.RESET` is missing here because it must take effect at once: `CommandService.obey` applies `Reset` itself.
"""
