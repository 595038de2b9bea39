"""Which services run, and starting one again."""

import subprocess
import sys
import threading
from types import SimpleNamespace

from station.app import services
from station.app.services import Service, keep, services_of
from station.domain.errors import InputError
from tests.plant.publisher import station_with


def test_a_service_runs_without_the_page_and_none_is_imported_before_it_runs(tmp_path):
    def titles(**sections):
        return [service.title for service in services_of(station_with(tmp_path, web={"enabled": False}, **sections))]

    assert titles() == []
    assert titles(mqtt={"host": "localhost"}, monitoring={"port": 9810}) == ["monitoring", "MQTT"]
    code = "import sys, station.app.supervision.supervisor; assert not {'flask', 'paho', 'prometheus_client'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_failing_service_is_started_again_and_each_cause_is_logged_once(monkeypatch, caplog):
    troubles, stopping = [InputError("busy"), InputError("busy"), KeyError("bug")], threading.Event()

    def serve(_context, _stopping, _started):
        if troubles:
            raise troubles.pop(0)
        stopping.set()

    monkeypatch.setitem(sys.modules, "shaky", SimpleNamespace(serve=serve))
    monkeypatch.setattr(services, "PAUSES_S", (0,))
    keep(Service("it", "shaky", bool), None, stopping, threading.Lock())
    assert [(record.args[1], bool(record.exc_info)) for record in caplog.records] == [
        ("busy", False),
        ("KeyError: 'bug'", True),
    ]
