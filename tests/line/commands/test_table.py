"""The table of commands is complete, and stays quick to import."""

import importlib
import pkgutil
import subprocess
import sys

import pytest

from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.line import commands
from station.line.commands.request import Request
from station.line.commands.table import COMMANDS, PLC_COMMANDS
from tests.line.running import running, write_station


def test_every_request_and_every_plc_command_is_in_the_table():
    names = (module.name for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    requests = {value for value in values if isinstance(value, type) and Request in value.__mro__[1:]}
    assert {request for request in requests if "handle" in vars(request)} == set(COMMANDS.values())
    assert set(PLC_COMMANDS) == set(PlcCommand) - {PlcCommand.NONE, PlcCommand.RESET}


def test_sending_a_request_imports_nothing_of_the_running_line():
    code = "import sys, station.line.commands.channel; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = ("station.line.tracking", "station.line.workers", "station.store", "station.recipe", "station.vision")
    assert [name for name in imported if name.startswith(heavy)] == []


@pytest.mark.parametrize(("argument", "cause"), [(9, "no calibration step 9"), (11, "means view 2")])
def test_a_plc_command_with_a_wrong_argument_fails_and_leaves_the_line_ready(tmp_path, caplog, argument, cause):
    with running(write_station(tmp_path)) as rig:
        assert rig.command(PlcCommand.CALIBRATE, argument) == CommandOutcome.FAILED
        assert cause in caplog.text and rig.read().ready
