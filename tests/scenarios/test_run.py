import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.recipe.loading import load_recipe
from station.sim.demo.demo_station import free_port
from station.store.records.reading import query_records
from tests.kit import eventually, station, write_recipe
from tests.scenarios.running import Panel, running, write_station

pytestmark = pytest.mark.patient


def line_pid(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return next(int(pid) for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text())


@pytest.mark.realtime
def test_mbpoll_alone_arms_triggers_and_reads_as_the_docs_show(tmp_path, program):
    program("mbpoll")
    port, page = free_port(), (Path(__file__).parents[2] / "docs/guides/controls/plc-link.md").read_text()
    arm, ready, trigger, result = re.findall(r"^mbpoll [^#\n]*", page.replace("5020", str(port)), re.M)
    station("init", tmp_path)
    (tmp_path / "station.yaml").write_text((tmp_path / "station.yaml").read_text().replace("5020", str(port)))

    def mbpoll(command):
        done = subprocess.run(command.split(), capture_output=True, text=True)
        values = re.findall(r"^\[(\d+)\]:\s+(\d+)", done.stdout, re.M)
        return {"ok": not done.returncode} | {int(address): int(value) for address, value in values}

    with running(tmp_path):
        eventually(lambda: mbpoll(arm)["ok"])
        eventually(lambda: mbpoll(ready)[110] == 1)
        assert mbpoll(trigger)["ok"]
        eventually(lambda: mbpoll(result)[120] == 1)
        assert mbpoll(result) == {"ok": True, 120: 1, 121: Verdict.ACCEPT, 122: 0, 123: 4711, 124: 0, 125: 2}
    (row,) = query_records(tmp_path / "data/records.sqlite", "SELECT * FROM parts")
    loaded_recipe = load_recipe(tmp_path / "recipes/valve-spool.yaml")
    assert (row["part_id"], row["offered"], row["recipe_version"]) == (4711, "accept", loaded_recipe.version)
    assert json.loads(row["model_versions"]) == loaded_recipe.model_versions
    assert json.loads(row["calibration_versions"]).keys() == {"spool-camera"}
    assert json.loads(row["timings"])["network"] > 0
    assert not query_records(tmp_path / "data/records.sqlite", "SELECT * FROM sessions WHERE stopped IS NULL")


def test_a_recipe_that_fails_never_replaces_the_running_one(tmp_path):
    port = write_station(tmp_path)
    write_recipe(tmp_path, "strict", number=8, region={"gates": {"min_brightness": 200}})
    write_recipe(tmp_path, "broken", number=9, region={"model": "absent"})
    write_recipe(tmp_path, "unshootable", number=10, view={"exposure_us": 0.001})
    with running(tmp_path), Panel(port) as panel:
        panel.arm()
        for number in (9, 10, 11):
            assert panel.command(PlcCommand.CHANGE_RECIPE, number) == CommandOutcome.FAILED
            result = panel.part()
            assert (result.recipe, result.verdict) == (7, Verdict.ACCEPT)
        assert panel.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.DONE
        result = panel.part()
        assert (result.recipe, result.verdict) == (8, Verdict.REJECT)
        assert panel.command(99) == CommandOutcome.UNSUPPORTED
    with running(tmp_path), Panel(port) as panel:
        assert panel.read().recipe == 8


def test_a_killed_line_comes_back_unarmed_with_its_accepts_on_record(tmp_path):
    port = write_station(tmp_path)
    with running(tmp_path) as process, Panel(port) as panel:
        panel.arm()
        assert panel.part(5, serial="A-17").verdict == Verdict.ACCEPT
        os.kill(line_pid(process), signal.SIGKILL)
        eventually(lambda: (status := panel.read()).recipe and not status.results)
        panel.write()
        assert (panel.read().run, panel.read().ready) == (0, 0)
        panel.arm()
        assert panel.part(6, serial="").verdict == Verdict.ACCEPT
        process.kill()
        eventually(lambda: not panel.read().recipe)
    rows = query_records(tmp_path / "data/records.sqlite", "SELECT part_id, serial FROM parts")
    assert [tuple(row.values()) for row in rows] == [(5, "A-17"), (6, "")]
    assert len(query_records(tmp_path / "data/records.sqlite", "SELECT * FROM gaps")) == 1


def test_writes_that_could_mislead_are_refused(tmp_path):
    port = write_station(tmp_path)
    with running(tmp_path), Panel(port) as panel:
        panel.arm()
        assert panel.client.write_register(1, 1).isError(), "a trigger without its part ID"
        assert panel.client.write_registers(120, [1, 1]).isError(), "a forged result"
        assert panel.client.write_coil(16, True).isError()
        assert panel.read().results == ()


def test_only_the_listed_address_may_write(tmp_path):
    port = write_station(tmp_path, {"link": "tcp_server", "port": free_port(), "writers": ["127.0.0.2"]})
    with running(tmp_path), Panel(port) as panel:
        assert panel.client.write_register(0, 1).isError()
        assert panel.read().run == 0
        with socket.create_connection(("127.0.0.1", port), 5, ("127.0.0.2", 0)) as plc:
            plc.sendall(bytes.fromhex("0001 0000 0006 01 06 0000 0003"))
            eventually(lambda: panel.read().run == 3)


def test_a_station_that_cannot_start_says_why(tmp_path):
    with socket.create_server(("127.0.0.1", write_station(tmp_path))):
        done = station("run", tmp_path)
    assert done.returncode == 2 and "Address already in use" in done.stderr


def test_a_store_that_will_not_open_is_shown_to_the_plc_until_it_does(tmp_path):
    port = write_station(tmp_path)
    (tmp_path / "data").write_text("in the way")
    with running(tmp_path):
        early = Panel(port)
        eventually(lambda: early.read().fault == Reason.STORE_FAILED)
        early.client.close()
        (tmp_path / "data").unlink()
        with Panel(port) as panel:
            panel.arm()
            assert panel.part().verdict == Verdict.ACCEPT


def test_a_frozen_line_is_replaced(tmp_path):
    port = write_station(tmp_path)
    with running(tmp_path) as process, Panel(port) as panel:
        panel.arm()
        # The PLC can see `ready` just before the supervisor gets the first heartbeat, and starts to watch for the next.
        assert panel.part().verdict == Verdict.ACCEPT
        os.kill(line_pid(process), signal.SIGSTOP)
        eventually(lambda: (status := panel.read()).recipe and not status.run, 60)
        panel.arm()
        assert panel.part().verdict == Verdict.ACCEPT
