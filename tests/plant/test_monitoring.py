"""Health, metrics and the example alert rules."""

import json
import re
import socket
import subprocess
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from station.app.page import add_monitoring
from station.domain.errors import InputError
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.domain.status import LineStatus, RecipeStatus
from station.plant import metric_counters, monitoring
from station.plant.monitoring import MonitoringEndpoints
from station.sim.demo.demo_station import free_port
from station.store.records.entries import RecordGap
from station.web.application import create_app
from tests.plant.publisher import BAD, DARK, Parts, serving, station_with

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"
READY = LineStatus(StationState.READY, True, RecipeStatus('pla"te\n', 7, "v"), armed=True, drift={"brightness": 0.25})


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setattr("station.plant.health.read_line_status", lambda _context: READY)
    return station_with(tmp_path, monitoring={"port": free_port()}, mqtt={"host": "127.0.0.1", "port": free_port()})


def scraped(context):
    """Each time as after a restart."""
    families = text_string_to_metric_families(MonitoringEndpoints(context).answer("/metrics").data.decode())
    samples = [sample for family in families for sample in family.samples]
    return {" ".join([name.removeprefix("station_"), *labels.values()]): value for name, labels, value, *_ in samples}


def get(context, path):
    connection = HTTPConnection("127.0.0.1", context.config.monitoring.port, timeout=20)
    connection.request("GET", path)
    with connection.sock, connection.getresponse() as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("state", "fault", "health", "codes"),
    [
        (StationState.READY, None, "ready", [200, 200]),
        (StationState.UNARMED, None, "waiting", [200, 503]),
        (StationState.HELD, Reason.HELD, "waiting", [200, 503]),
        (StationState.CAPTURING, None, "waiting", [200, 503]),
        (StationState.STOPPED, Reason.DRIFT, "stopped", [503, 503]),
        (StationState.MASTERS_DUE, Reason.MASTERS_FAILED, "stopped", [503, 503]),
        (StationState.UNARMED, Reason.COUNT_IN_DOUBT, "broken", [503, 503]),
        (StationState.FAULT, Reason.HUNG, "broken", [503, 503]),
        (None, None, "broken", [503, 503]),
    ],
)
def test_health_tells_a_good_reason_from_a_broken_station(context, monkeypatch, state, fault, health, codes):
    status = replace(
        READY, state=state, ready=state in (StationState.READY, StationState.CAPTURING), fault=fault, fault_detail="who"
    )
    monkeypatch.setattr("station.plant.health.read_line_status", lambda _context: None if state is None else status)
    answers = [MonitoringEndpoints(context).answer(path) for path in ("/health", "/ready")]
    assert [answer.status_code for answer in answers] == codes
    body = answers[0].json
    assert (body["health"], body["fault_code"], bool(body["cause"])) == (health, fault or 0, health != "ready")
    assert "who" not in body["cause"] and scraped(context)[f"health {health}"] == 1


def test_a_ready_line_that_faults_every_part_is_broken_but_bad_parts_are_not(context):
    parts, held = Parts(context), replace(DARK, reason=Reason.HELD)
    for count, judged, code in ((9, BAD, 200), (4, DARK, 200), (1, DARK, 503), (1, BAD, 200), (5, held, 200)):
        parts.make(count, judged)
        answer = MonitoringEndpoints(context).answer("/health")
        assert (answer.status_code, answer.json["fault_code"]) == (code, 0 if code == 200 else Reason.DARK)


def test_bad_parts_faults_and_masters_are_counted_apart(context):
    parts = Parts(context)
    parts.make(5)
    parts.make(3, BAD, timings={"total": 9000})
    parts.make(2, DARK, timings={})
    parts.make(1, sent=Verdict.REJECT, sent_reason=Reason.DEADLINE, timings={"total": 500})
    parts.make(4, BAD, purpose="master")
    parts.store.write([RecordGap(6, "a jump"), RecordGap(None, "a crash")])
    expected = {
        **{"parts_total accept": 5, "parts_total reject": 3, "parts_total rework": 0, "other_parts_total master": 4},
        **{"faults_total dark": 2, "faults_total deadline": 1, "faults_total hung": 0},
        **{f"inspection_seconds_bucket {le}": n for le, n in (("0.02", 0), ("0.035", 5), ("0.5", 6), ("+Inf", 9))},
        **{"inspection_seconds_sum": 27.65, "gaps_total": 2, "unrecorded_triggers_total": 6},
        **{"drift_ratio brightness": 0.25, "mqtt_backlog": 17, "mqtt_delivering": 0, "images_lost_total": 0},
    }
    found = scraped(context)
    assert {name: found[name] for name in expected} == expected


def test_counters_go_on_across_restarts_and_a_new_store_and_a_scrape_reads_only_so_much(context, monkeypatch):
    monkeypatch.setattr(metric_counters, "MAX_PER_SCRAPE", 10)
    seen = []
    for count, is_new in ((4, False), (0, False), (3, False), (2, True), (50, False)):
        for file in context.database.parent.glob("records.sqlite*") if is_new else ():
            file.unlink()
        (parts := Parts(context)).make(count)
        parts.end()
        seen.append(scraped(context)["parts_total accept"])
    assert seen == [4, 4, 7, 9, 19]


def test_unreadable_records_give_no_counters_rather_than_zeros(context):
    context.database.parent.mkdir()
    context.database.write_bytes(b"not a database" * 100)
    found = scraped(context)
    assert (found["source_readable records"], found["health broken"]) == (0, 1) and "parts_total accept" not in found


def test_many_askers_cost_the_line_one_question(context, monkeypatch):
    asked, monitor = [], MonitoringEndpoints(context)
    monkeypatch.setattr(monitoring, "CACHE_S", 1e12)
    monkeypatch.setattr("station.plant.health.read_line_status", lambda _context: asked.append(1) or READY)
    for path in monitoring.MONITORING_PATHS * 20:
        monitor.answer(path)
    assert len(asked) == 1


def test_the_pages_port_answers_this_pc_and_refuses_others_without_a_redirect(context):
    add_monitoring(MonitoringEndpoints(context), app := create_app(context))
    for address, code in (("127.0.0.1", 200), ("192.0.2.7", 403)):
        answers = [
            app.test_client().get(path, environ_base={"REMOTE_ADDR": address}) for path in monitoring.MONITORING_PATHS
        ]
        assert {answer.status_code for answer in answers} == {code}


def test_a_busy_port_is_named(context):
    with socket.create_server(("127.0.0.1", context.config.monitoring.port)), pytest.raises(InputError, match="in use"):
        monitoring.serve_monitoring(context, None, None)


def test_promtool_passes_a_real_scrape_and_the_rules_name_only_what_it_holds(context, program):
    promtool = program("promtool")
    Parts(context).make(3)
    with (
        serving(context, monitoring.serve_monitoring),
        socket.create_connection(("127.0.0.1", context.config.monitoring.port)) as slow,
    ):
        slow.sendall(b"GET /metr")
        (code, text), (_, health) = get(context, "/metrics"), get(context, "/health?probe")
        assert (code, json.loads(health)["station"], get(context, "/")[0]) == (200, "line1", 404)
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    subprocess.run([promtool, "check", "config", RULES / "prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)
    named = set(re.findall(r"station_\w+(?:\{.*?\})?", (RULES / "alerts.yml").read_text()))
    assert len(named) > 10
    assert [name for name in named if not re.search(rf"^{re.escape(name)}[ {{]", text, re.MULTILINE)] == []
