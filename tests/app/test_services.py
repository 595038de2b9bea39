"""Which services run, and starting one again."""

import subprocess
import sys
import threading

from station.app.checks.services import check_services
from station.app.services import Service, enabled_services
from station.app.supervision import services_process
from station.app.supervision.services_process import keep_running, run_service
from station.domain.errors import InputError
from tests.plant.publisher import station_with


def test_a_service_runs_without_the_page_and_none_is_imported_before_it_runs(tmp_path):
    def titles(**sections):
        return [
            service.name for service in enabled_services(station_with(tmp_path, web={"enabled": False}, **sections))
        ]

    assert titles() == []
    assert titles(mqtt={"host": "localhost"}, monitoring={"port": 9810}) == ["monitoring", "MQTT"]
    code = "import sys, station.app.supervision.supervisor\n"
    code += "assert not {'flask', 'paho', 'prometheus_client'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_failing_service_is_started_again_and_each_cause_is_logged_once(monkeypatch, caplog):
    troubles, stopping = [InputError("busy"), InputError("busy"), KeyError("bug")], threading.Event()

    def serve(_context, _stopping, _started):
        if troubles:
            raise troubles.pop(0)
        stopping.set()

    monkeypatch.setattr(services_process, "RETRY_DELAYS_S", (0,))
    service = Service("unreliable", lambda: (serve, str), bool)
    keep_running("it", lambda: run_service(service, None, stopping, threading.Lock()), stopping)
    assert [(str(record.args[1]), bool(record.exc_info)) for record in caplog.records] == [
        ("busy", False),
        ("KeyError: 'bug'", True),
    ]


def test_a_service_that_cannot_be_imported_does_not_end_the_other_checks(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "station.plant.mqtt.service", None)
    context = station_with(tmp_path, mqtt={"host": "localhost"}, monitoring={"port": 9810})
    results = {result.subject: result for result in check_services(context, is_running=True)}
    assert [name for name, result in results.items() if result.problems] == ["MQTT"]
    assert "9810" in results["monitoring"].note
