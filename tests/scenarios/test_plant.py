"""Three demos and one broker, each in processes of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.result import Verdict
from station.sim.demo.demo_station import free_port
from station.sim.demo.options import DemoOptions
from station.store.records.reading import query_records
from station.system.image_files import write_image
from tests.kit import eventually, plate, write_recipe
from tests.plant.broker import Broker, part_ids, subscribed
from tests.scenarios.running import Panel, running, write_station
from tests.scenarios.test_services import children

pytestmark = pytest.mark.patient

NAMES = ("line1", "line2", "line3")


@contextmanager
def demo(folder, name, port, *options):
    inputs = ["--recipe", folder / "recipes/plate.yaml", "--images", folder / "plate.png", "--keep", folder / name]
    command = [sys.executable, "-m", "station", "demo", *inputs, "--name", name, "--mqtt", f"127.0.0.1:{port}"]
    with subprocess.Popen([*command, "--json", *options], stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stored(folder):
    statement = (
        "SELECT stamp || '-' || number AS key FROM parts JOIN sessions ON sessions.id = session ORDER BY parts.id"
    )
    return [row["key"] for row in query_records(StationContext.load(folder).database, statement)]


def test_three_demos_lose_nothing_to_a_broker_restart_and_a_kill(program, tmp_path):
    write_recipe(tmp_path, deadline_ms=3000, span_ms=2000)
    write_image(tmp_path / "plate.png", plate())
    with Broker(program("mosquitto"), tmp_path / "broker") as broker, ExitStack() as stack:
        heard = stack.enter_context(subscribed(broker.port))
        demos = [stack.enter_context(demo(tmp_path, name, broker.port, "--parts", "100000")) for name in NAMES]
        # Three lines at full speed leave their services no core, so each pauses once it has made some parts.
        for name, process in zip(NAMES, demos, strict=True):
            eventually(
                lambda name=name: (tmp_path / name / "data/channel.json").exists() and stored(tmp_path / name), 90
            )
            process.send_signal(signal.SIGSTOP)
        eventually(lambda: all(map(heard.results, NAMES)), 90)
        broker.stop()
        counts = {name: len(stored(tmp_path / name)) for name in NAMES}
        for name, process in zip(NAMES, demos, strict=True):
            process.send_signal(signal.SIGCONT)
            eventually(lambda name=name: len(stored(tmp_path / name)) > counts[name] + 10, 60)
            process.send_signal(signal.SIGSTOP)
        os.killpg(demos[0].pid, signal.SIGKILL)
        broker.start()
        again = stack.enter_context(demo(tmp_path, NAMES[0], broker.port, "--parts", "5", "--resume"))
        assert json.loads(again.communicate(timeout=90)[0])["mqtt_unsent"] == 0
        for name in NAMES:

            def is_whole(name=name):
                # A paused PLC may refuse a part. Its correction has the same key.
                keys = [message["key"] for message in heard.results(name) if message["kind"] == "part"]
                return keys == stored(tmp_path / name)

            eventually(is_whole, 60)
            sequences = [message["sequence"] for message in heard.results(name)]
            assert sequences == list(range(1, len(sequences) + 1))
    assert any("did not stop in order" in message.get("cause", "") for message in heard.results(NAMES[0]))


def test_verdicts_go_on_while_broker_scraper_and_services_hang_and_all_arrive_afterwards(program, tmp_path):
    with Broker(program("mosquitto"), tmp_path / "broker") as broker, subscribed(broker.port) as heard:
        sections = {"mqtt": {"host": "127.0.0.1", "port": broker.port}, "monitoring": {"port": free_port()}}
        port = write_station(tmp_path, name="line1", **sections)
        with running(tmp_path) as process, Panel(port) as panel:
            eventually(heard.state, 60)
            panel.arm()
            broker.process.send_signal(signal.SIGSTOP)
            with socket.create_connection(("127.0.0.1", sections["monitoring"]["port"])) as scraper:
                scraper.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 500)
                verdicts = [panel.part(part_id).verdict for part_id in range(1, 6)]
                os.kill(services := children(process)[1], signal.SIGSTOP)
                verdicts += [panel.part(part_id).verdict for part_id in range(6, 11)]
            os.kill(services, signal.SIGKILL)
            broker.process.send_signal(signal.SIGCONT)
            assert verdicts == [Verdict.ACCEPT] * 10
            eventually(lambda: part_ids(heard.results()) == list(range(1, 11)), 60)


def test_a_demo_refuses_a_wrong_name_or_broker_and_a_folder_that_is_not_a_demos(tmp_path):
    for name, broker, cause in (("a/b", None, "--name"), ("a", "u:pw@host:1", "--mqtt"), ("a", "host:0", "--mqtt")):
        with pytest.raises(InputError, match=cause):
            DemoOptions.as_entered(name, broker, resume=False)
    write_station(tmp_path)
    with pytest.raises(InputError, match="not a demo's folder"):
        DemoOptions(resume=True).resumed(tmp_path, "plate", page=False)
