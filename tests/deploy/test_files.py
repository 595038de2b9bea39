"""The files under deploy/, read by the programs that they are for, or as near as a PC without a boot allows."""

import json
import shutil
import subprocess
from pathlib import Path

from station.config.station_file import StationContext
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import load_recipe
from station.recipe.station_checks import require_recipe_fits_station

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = DEPLOY / "linux/station.service"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path, program):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/station/current/bin/station", shutil.which("true")))
    done = run(program("systemd-analyze"), "verify", "--man=no", "--recursive-errors=no", unit)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_unit_is_hardened_but_reaches_its_devices(program):
    security = [program("systemd-analyze"), "security", "--offline=true", UNIT]
    assert run(*security, "--threshold=30").returncode == 0
    is_closed = {each["json_field"]: each["set"] for each in json.loads(run(*security, "--json=short").stdout)}
    assert is_closed["UserOrDynamicUser"] and is_closed["NoNewPrivileges"] and is_closed["ProtectSystem"]
    needed = "PrivateDevices DeviceAllow ProtectClock PrivateNetwork PrivateUsers RestrictRealtime"
    needed += " MemoryDenyWriteExecute RestrictAddressFamilies_AF_NETLINK RestrictAddressFamilies_AF_INET_INET6"
    assert not [name for name in needed.split() if is_closed[name]]


def test_the_example_station_file_loads_and_suits_its_recipe():
    config = StationContext.load(DEPLOY / "examples/station.yaml").config
    assert config.plc.port == 502 and not config.cameras["main"].simulated
    require_recipe_fits_station(load_recipe(SHIPPED_FOLDER / f"recipes/{config.recipe}.yaml"), config)
