import asyncio
import os
import socket
import threading
import time
from unittest.mock import Mock

import pytest

from station.app.supervision import heartbeat
from station.app.supervision.heartbeat import Heartbeat, HeartbeatSender
from station.app.supervision.systemd import STEADY_PULSES, SystemdNotifier, create_systemd_notifier
from station.line.workers.watchdog import WATCHDOG_STUCK_MS, Watchdog


def test_systemd_waits_for_a_long_start_and_is_fed_only_by_a_line_that_is_well_and_lasts():
    told = SystemdNotifier((sent := []).append)

    def after(*pulses):
        sent.clear()
        for each in pulses:
            told.pulse(each)
        return [line.partition("=")[0] for message in sent for line in message.split("\n") if "STATUS" not in line]

    assert after(*[Heartbeat.STARTING] * 500) == ["EXTEND_TIMEOUT_USEC"] * 500
    assert after(Heartbeat.WELL, Heartbeat.WELL) == ["READY", "WATCHDOG", "WATCHDOG"]
    assert after(Heartbeat.ALIVE, Heartbeat.ALIVE) == []
    for _ in range(5):
        told.line_ended()
        assert after(Heartbeat.STARTING, *[Heartbeat.WELL] * STEADY_PULSES) == []
    assert after(Heartbeat.WELL) == ["WATCHDOG"]


@pytest.mark.parametrize("is_abstract", [False, True])
def test_messages_reach_the_socket_and_a_deaf_or_missing_one_holds_nothing_up(tmp_path, monkeypatch, is_abstract):
    name = f"station-test-{os.getpid()}"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}" if is_abstract else name)
    told = create_systemd_notifier()
    assert "NOTIFY_SOCKET" not in os.environ
    told.stopping()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}" if is_abstract else name)
        for _ in range(1000):
            told.pulse(Heartbeat.WELL)
        assert manager.recv(1000).startswith(b"READY=1\nWATCHDOG=1\n")


def test_the_pulse_tells_a_start_that_works_or_waits_from_one_that_hangs(monkeypatch):
    worked_s = [0.0]
    monkeypatch.setattr(heartbeat, "_work_of_other_threads_s", lambda: worked_s[0])
    monkeypatch.setattr(heartbeat, "PERIOD_S", 0)
    monkeypatch.setattr(threading.Thread, "start", lambda _: None)

    async def live():
        (heart := HeartbeatSender(print)).start()
        assert [heart.feel(), heart.feel()] == [Heartbeat.STARTING, None]
        worked_s[0] += 0.5
        assert [heart.feel(), heart.feel()] == [Heartbeat.STARTING, None], "a migration blocks the loop"
        await asyncio.sleep(0.001)
        assert heart.feel() is Heartbeat.STARTING, "it waits for the disk"
        heart.well()
        worked_s[0] += 0.5
        assert [heart.feel(), heart.feel()] == [Heartbeat.WELL, None]
        await asyncio.sleep(0.001)
        assert heart.feel() is Heartbeat.ALIVE

    asyncio.run(live())


def test_a_line_with_a_stuck_thread_is_not_well_but_one_with_a_slow_disk_is(monkeypatch):
    monkeypatch.setattr("faulthandler.dump_traceback_later", Mock())
    controller, inspector, recorder = Mock(), Mock(stuck_ms=0), Mock(stuck_ms=60_000)
    controller.readiness.camera_recipe.recipe.deadline_ms = 100
    watchdog = Watchdog(controller, [inspector], recorder, time.time)
    assert watchdog.look()
    inspector.stuck_ms = 101 + WATCHDOG_STUCK_MS
    assert not watchdog.look()
