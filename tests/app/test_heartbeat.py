import asyncio
import os
import socket
import threading
import time
from unittest.mock import Mock

import pytest

from station.app.supervision import heartbeat
from station.app.supervision.heartbeat import Heartbeat, HeartbeatSender
from station.app.supervision.systemd import HEARTBEATS_AFTER_CRASH, SystemdNotifier, create_systemd_notifier
from station.line.workers.watchdog import WATCHDOG_STUCK_MS, Watchdog


def test_systemd_waits_for_a_long_start_and_is_fed_only_by_a_line_that_is_healthy_and_lasts():
    notifier = SystemdNotifier((sent := []).append)

    def after(*heartbeats):
        sent.clear()
        for each in heartbeats:
            notifier.heartbeat(each)
        return [line.partition("=")[0] for message in sent for line in message.split("\n") if "STATUS" not in line]

    assert after(*[Heartbeat.STARTING] * 500) == ["EXTEND_TIMEOUT_USEC"] * 500
    assert after(Heartbeat.HEALTHY, Heartbeat.HEALTHY) == ["READY", "WATCHDOG", "WATCHDOG"]
    assert after(Heartbeat.ALIVE, Heartbeat.ALIVE) == []
    for _ in range(5):
        notifier.line_ended()
        assert after(Heartbeat.STARTING, *[Heartbeat.HEALTHY] * HEARTBEATS_AFTER_CRASH) == []
    assert after(Heartbeat.HEALTHY) == ["WATCHDOG"]


@pytest.mark.parametrize("is_abstract", [False, True])
def test_messages_reach_the_socket_and_a_deaf_or_missing_one_holds_nothing_up(tmp_path, monkeypatch, is_abstract):
    name = f"station-test-{os.getpid()}"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}" if is_abstract else name)
    notifier = create_systemd_notifier()
    assert "NOTIFY_SOCKET" not in os.environ
    notifier.stopping()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}" if is_abstract else name)
        for _ in range(1000):
            notifier.heartbeat(Heartbeat.HEALTHY)
        assert manager.recv(1000).startswith(b"READY=1\nWATCHDOG=1\n")


def test_the_heartbeat_tells_a_start_that_works_or_waits_from_one_that_hangs(monkeypatch):
    worked_s = [0.0]
    monkeypatch.setattr(heartbeat, "_cpu_time_of_other_threads_s", lambda: worked_s[0])
    monkeypatch.setattr(heartbeat, "PERIOD_S", 0)
    monkeypatch.setattr(threading.Thread, "start", lambda _: None)

    async def live():
        (sender := HeartbeatSender(print)).start()
        assert [sender.next_heartbeat(), sender.next_heartbeat()] == [Heartbeat.STARTING, None]
        worked_s[0] += 0.5
        assert [sender.next_heartbeat(), sender.next_heartbeat()] == [Heartbeat.STARTING, None], (
            "a migration blocks the loop"
        )
        await asyncio.sleep(0.001)
        assert sender.next_heartbeat() is Heartbeat.STARTING, "it waits for the disk"
        sender.report_healthy()
        worked_s[0] += 0.5
        assert [sender.next_heartbeat(), sender.next_heartbeat()] == [Heartbeat.HEALTHY, None]
        await asyncio.sleep(0.001)
        assert sender.next_heartbeat() is Heartbeat.ALIVE

    asyncio.run(live())


def test_a_line_with_a_stuck_thread_is_not_healthy_but_one_with_a_slow_disk_is(monkeypatch):
    monkeypatch.setattr("faulthandler.dump_traceback_later", Mock())
    inspector, recorder = Mock(stuck_ms=0), Mock(stuck_ms=60_000)
    watchdog = Watchdog(Mock(), [inspector], recorder, time.time)
    assert watchdog.check(deadline_ms=100)
    inspector.stuck_ms = 101 + WATCHDOG_STUCK_MS
    assert not watchdog.check(deadline_ms=100)
