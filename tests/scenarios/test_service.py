"""`station run` as a service manager sees it."""

import fcntl
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

from station.config.station_file import StationContext
from station.domain.reasons import Reason
from station.sim.demo.demo_station import free_port
from tests.kit import eventually
from tests.scenarios.running import Panel, write_station


def test_a_station_without_its_camera_and_with_a_blocked_stderr_answers_feeds_the_watchdog_and_logs(tmp_path):
    absent = {"main": {"transport": "emulator", "serial": "0815-0099"}}
    port = write_station(tmp_path, cameras=absent, web={"port": free_port()})
    logs = StationContext.load(tmp_path).database.with_name("logs")

    def entries():
        return [json.loads(line) for file in logs.iterdir() for line in file.read_bytes().split(b"\n")[:-1]]

    with ExitStack() as stack:
        manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(f"\0station-test-{port}")
        manager.settimeout(60)
        unread, stderr = os.pipe()
        for descriptor in (unread, stderr):
            stack.callback(os.close, descriptor)
        os.write(stderr, bytes(fcntl.fcntl(stderr, fcntl.F_GETPIPE_SZ)))
        environment = os.environ | {"NOTIFY_SOCKET": f"@station-test-{port}"}
        process = subprocess.Popen([sys.executable, "-m", "station", "run", tmp_path], stderr=stderr, env=environment)
        stack.callback(process.kill)

        def heard_until(word):
            heard = [manager.recv(1000).decode()]
            while word not in heard[-1]:
                heard.append(manager.recv(1000).decode())
            return heard

        *starting, _ = heard_until("READY=1")
        assert starting and all(message.startswith("EXTEND_TIMEOUT_USEC=") for message in starting)
        with Panel(port) as panel:
            assert panel.read().fault == Reason.CAMERA_LOST
        heard_until("WATCHDOG=1")
        heard_until("WATCHDOG=1")
        eventually(lambda: {each["process"] for each in entries()} == {"supervisor", "line", "services"}, 60)
        process.terminate()
        heard_until("STOPPING=1")
        assert process.wait(60) == 0
    assert ("line", 122) in [(each["process"], each.get("fault_code")) for each in entries()]
    assert entries()[-1]["message"] == "the station was stopped"
