"""The services' process beside the line's, under `station run`."""

import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from station.config.station_file import StationContext
from station.domain.result import Verdict
from station.operations.production import line
from station.sim.demo.demo_station import free_port
from tests.kit import eventually, write_recipe
from tests.scenarios.running import Panel, running, write_station


def children(process):
    """The line's process and the services', by their niceness."""
    pids = [pid for file in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in file.read_text().split()]
    spawned = [int(pid) for pid in pids if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]
    return sorted(spawned, key=lambda pid: os.getpriority(os.PRIO_PROCESS, pid))


def page_answers(port):
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/login", timeout=5):
        return True
    return False


def test_neither_a_busy_port_nor_the_pages_death_stops_the_line_and_the_page_comes_back(tmp_path):
    web = free_port()
    port = write_station(tmp_path, web={"port": web})
    with socket.create_server(("127.0.0.1", web)) as squatter, running(tmp_path) as process, Panel(port) as panel:
        panel.arm()
        eventually(lambda: "the page service is down" in (tmp_path / "log.txt").read_text(), 60)
        squatter.close()
        eventually(lambda: page_answers(web), 60)
        _, services = children(process)
        assert os.getpriority(os.PRIO_PROCESS, services) == 19
        os.kill(services, signal.SIGKILL)
        assert panel.part().verdict == Verdict.ACCEPT
        eventually(lambda: page_answers(web), 60)
        assert panel.read().run == 1
    assert not page_answers(web) and "Traceback" not in (tmp_path / "log.txt").read_text()


def test_no_edit_reaches_the_line_through_the_death_of_either_process(tmp_path):
    write_station(tmp_path)
    context = StationContext.load(tmp_path)

    def version():
        return eventually(lambda: line.read_line_status(context), 60).recipe.version

    with running(tmp_path) as process:
        first = version()
        line.reload_recipe(context, line.command_line_actor())  # its answer waits for the start to be complete
        station_file, written = tmp_path / "station.yaml", (tmp_path / "station.yaml").read_text()
        station_file.write_text("half edited")
        write_recipe(tmp_path, description="edited")
        os.kill(children(process)[0], signal.SIGKILL)
        assert version() == first
        station_file.write_text(written)
        process.kill()
        eventually(lambda: not (tmp_path / "data/channel.json").exists())
    with running(tmp_path):
        assert version() == first
    with running(tmp_path):
        assert version() != first
