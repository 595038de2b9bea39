"""The MQTT service against a real mosquitto."""

import signal
import subprocess
import sys

import pytest
from paho.mqtt.publish import single

from station.domain.errors import CheckFailed, InputError, OperationError
from station.domain.result import Verdict
from station.domain.status import STATION_ACTOR
from station.plant.mqtt import outbox, progress, service, state
from station.plant.mqtt.progress import mqtt_backlog, read_progress
from station.plant.mqtt.resending import ResendSummary, resend_results
from station.plant.mqtt.service import check_mqtt
from station.store.audit.feed_cursors import MQTT_CONSUMER, load_cursor, save_cursor
from station.store.records import feed
from station.store.records.entries import RecordGap
from station.store.records.stored_parts import part_by_id
from tests.kit import eventually
from tests.plant.broker import Broker, part_ids, subscribed
from tests.plant.publisher import BAD, Parts, publishing_station, serving


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    for module, name in ((outbox, "POLL_S"), (outbox, "RETRY_S"), (state, "POLL_S"), (service, "_POLL_S")):
        monkeypatch.setattr(module, name, 0.02)
    monkeypatch.setattr(progress, "FILE_INTERVAL_S", 0)
    monkeypatch.setattr(service, "SHUTDOWN_TIMEOUT_S", 10)
    monkeypatch.setattr(service, "RETRY_DELAYS_S", (0.05,))


@pytest.fixture
def broker_with(program, tmp_path):
    return lambda *settings: Broker(program("mosquitto"), tmp_path / "broker", *settings)


@pytest.fixture
def broker(broker_with):
    with broker_with() as broker:
        yield broker


def arrived(received, count, station="line1"):
    eventually(lambda: len(received.results(station)) >= count)
    return received.results(station)


def test_parts_and_gaps_arrive_in_order_as_stored_and_a_clean_restart_repeats_none(broker, tmp_path):
    context = publishing_station(tmp_path, broker.port)
    parts = Parts(context)
    parts.make(500)
    with subscribed(broker.port) as received:
        with serving(context):
            parts.store.write([RecordGap(3, "the trigger number jumped")])
            parts.make(1, BAD, serial="轴 7")
            results = arrived(received, 502)
        parts.make()
        with serving(context):
            arrived(received, 503)
    assert [message["sequence"] for message in received.on("line1/results")] == list(range(1, 504))
    assert (results[500]["kind"], results[500]["count"]) == ("gap", 3)
    assert results[501].items() >= {**part_by_id(context, 501).as_json(), "station": "line1", "serial": "轴 7"}.items()
    assert mqtt_backlog(context) == 0


def test_lost_results_are_sent_again_as_they_were_and_none_ahead_of_the_station(broker, tmp_path):
    (parts := Parts(context := publishing_station(tmp_path, broker.port))).make(120)
    parts.make(provisional=True)
    parts.store.close()
    (parts := Parts(context, first=122)).make(3)
    with subscribed(broker.port, "first") as received, serving(context):
        originals = arrived(received, 125)
    parts.make(2)
    with subscribed(broker.port, "second", "stations/+/results") as received:
        assert resend_results(context, STATION_ACTOR, 3, 4) == ResendSummary(3, 4, 2, 0)
        assert resend_results(context, STATION_ACTOR, 5) == ResendSummary(5, 125, 121, 0)
        assert arrived(received, 123) == originals[2:]
    assert (originals[120]["outcome"], mqtt_backlog(context)) == ("unknown", 2)
    for first, last in ((0, None), (126, None), (10**30, None), (5, 4)):
        with pytest.raises(InputError, match="sequence"):
            resend_results(context, STATION_ACTOR, first, last)


def test_sending_again_fails_if_nobody_would_get_it(broker, tmp_path):
    Parts(context := publishing_station(tmp_path, broker.port)).make(3)
    save_cursor(context, MQTT_CONSUMER, feed.cursor_at_end(context))
    with pytest.raises(CheckFailed, match=r"from sequence 2 on .* nobody subscribes"):
        resend_results(context, STATION_ACTOR, 2)


def test_a_stop_first_sends_the_last_parts(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "POLL_S", 3600)
    (parts := Parts(context := publishing_station(tmp_path, broker.port))).make()
    with subscribed(broker.port) as received, serving(context):
        arrived(received, 1)
        parts.make(3)
    assert mqtt_backlog(context) == 0


def test_an_accept_is_not_published_while_it_may_still_become_a_late_reject(broker, tmp_path):
    context = publishing_station(tmp_path, broker.port)
    parts = Parts(context)
    parts.make()
    parts.make(provisional=True)
    with subscribed(broker.port) as received, serving(context):
        arrived(received, 1)
        parts._number -= 1
        parts.make(sent=Verdict.REJECT)
        assert [message["offered"] for message in arrived(received, 2)] == ["accept", "reject"]


def test_nothing_is_missing_after_the_broker_restarts_or_hangs(broker, tmp_path, caplog):
    context = publishing_station(tmp_path, broker.port, timeout_s=1)
    parts = Parts(context)
    with subscribed(broker.port) as received, serving(context):
        parts.make(300)
        arrived(received, 20)
        broker.stop()
        parts.make(50)
        eventually(lambda: "results wait" in caplog.text)
        broker.start()
        arrived(received, 350)
        eventually(lambda: not mqtt_backlog(context))
        caplog.clear()
        broker.process.send_signal(signal.SIGSTOP)
        parts.make(50)
        eventually(lambda: "results wait" in caplog.text)
        assert mqtt_backlog(context) == 50
        # What it had in its socket dies with it.
        broker.process.kill()
        broker.process.wait()
        broker.start()
        assert part_ids(arrived(received, 400)) == list(range(1, 401))


def test_results_that_the_access_list_refuses_wait_until_it_allows_them(broker_with, tmp_path, caplog):
    rules = tmp_path / "acl"
    rules.write_text("topic read #\ntopic write stations/+/state\n")
    with broker_with(f"acl_file {rules}") as broker, subscribed(broker.port) as received:
        context = publishing_station(tmp_path, broker.port, wait_for_subscriber=False)
        Parts(context).make(30)
        with serving(context):
            eventually(lambda: "refuses stations/line1/results (Not authorized)" in caplog.text)
            assert mqtt_backlog(context) == 30 and not read_progress(context).delivering
            rules.write_text("topic readwrite #\n")
            broker.process.send_signal(signal.SIGHUP)
            assert part_ids(arrived(received, 30)) == list(range(1, 31))


def test_a_refused_state_is_logged_and_holds_up_no_result(broker_with, tmp_path, caplog):
    (tmp_path / "acl").write_text("topic readwrite stations/+/results\n")
    # Without a limit on its queue, this mosquitto hangs up after each refusal.
    with (
        broker_with(f"acl_file {tmp_path / 'acl'}", "max_queued_messages 0") as broker,
        subscribed(broker.port) as received,
    ):
        Parts(context := publishing_station(tmp_path, broker.port)).make(3)
        with serving(context):
            arrived(received, 3)
            eventually(lambda: "refuses stations/line1/state" in caplog.text)


def test_results_wait_for_a_first_subscriber_unless_told_not_to(broker, tmp_path, caplog):
    parts = Parts(context := publishing_station(tmp_path, broker.port))
    parts.make(5)
    with serving(publishing_station(tmp_path, broker.port, wait_for_subscriber=False)):
        eventually(lambda: not mqtt_backlog(context))
    parts.make(30)
    with serving(context):
        eventually(lambda: "nobody subscribes" in caplog.text)
        with subscribed(broker.port) as received:
            assert part_ids(arrived(received, 30)) == list(range(6, 36))
        parts.make(5)
        eventually(lambda: not mqtt_backlog(context))
    with subscribed(broker.port) as received:
        eventually(lambda: part_ids(received.results())[-5:] == list(range(36, 41)))


def test_a_result_that_is_too_large_for_the_broker_is_not_skipped(broker_with, tmp_path, caplog):
    with broker_with("max_packet_size 500") as broker, subscribed(broker.port):
        Parts(context := publishing_station(tmp_path, broker.port)).make(2)
        with serving(context):
            eventually(lambda: "takes 500 bytes" in caplog.text)
    assert mqtt_backlog(context) == 2


def test_a_backlog_flushes_the_audit_database_by_the_clock_and_one_that_fails_stops_nothing(
    broker, tmp_path, monkeypatch
):
    tries = []

    def fail(*_):
        tries.append(1)
        raise OperationError("ledger_failed", "the disk is full")

    monkeypatch.setattr(progress, "save_cursor", fail)
    monkeypatch.setattr(progress, "DATABASE_INTERVAL_S", 3600)
    Parts(context := publishing_station(tmp_path, broker.port)).make(500)
    with subscribed(broker.port) as received, serving(context):
        arrived(received, 500)
    assert len(tries) == 1


@pytest.mark.parametrize("earlier", [0, 4])
def test_without_history_only_the_very_first_start_leaves_anything_out(broker, tmp_path, earlier):
    context = publishing_station(tmp_path, broker.port, history=False)
    if earlier:
        (old := Parts(context)).make(earlier)
        old.end()
    (first := Parts(context, 101)).make(2)
    progress.first_cursor(context)
    first.end()
    Parts(context, 201).make(1)
    with subscribed(broker.port) as received, serving(context):
        assert part_ids(arrived(received, 3)) == [101, 102, 201]


def test_after_a_kill_the_will_is_retained_and_repeats_carry_their_first_ids(broker, tmp_path):
    parts = Parts(context := publishing_station(tmp_path, broker.port))
    parts.make(40)
    code = (
        "import sys, threading, pathlib; from station.config.station_file import StationContext; "
        "from station.plant.mqtt import progress,"
        "service; progress.DATABASE_INTERVAL_S = 3600;"
        "service.serve_mqtt(StationContext.load(pathlib.Path(sys.argv[1])), threading.Event(), int)"
    )
    with subscribed(broker.port) as received:
        with subprocess.Popen([sys.executable, "-c", code, tmp_path]) as process:
            try:
                eventually(lambda: len(received.results()) == 40 and received.state().get("online"), 60)
            finally:
                process.kill()
        with subscribed(broker.port, "late", "stations/+/state") as late:
            eventually(lambda: late.state().get("cause") == "connection lost")
        assert load_cursor(context, MQTT_CONSUMER) == feed.FeedCursor()
        parts.make(5)
        with serving(context):
            assert part_ids(arrived(received, 45)) == list(range(1, 46))
        assert len(received.on("line1/results")) == 85
        eventually(lambda: received.state()["cause"] == "shut down")


def test_the_state_is_retained_and_outlasts_a_late_will_and_junk(broker, tmp_path):
    with serving(publishing_station(tmp_path, broker.port)), subscribed(broker.port) as received:
        eventually(received.state)
        assert received.state().items() >= {"online": True, "health": "broken", "state": None}.items()
        for payload in ('{"online": false, "instance": "old"}', "[1]"):
            count = len(received)
            single("stations/line1/state", payload, 1, retain=True, hostname="127.0.0.1", port=broker.port)
            eventually(lambda count=count: len(received) >= count + 2)
            assert (received.state()["online"], received.state()["name_shared"]) == (True, False)


def test_two_stations_of_one_name_both_notice_and_lose_nothing(broker, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(state, "REPEAT_S", 5)
    contexts = [publishing_station(tmp_path / folder, broker.port) for folder in "ab"]
    for context in contexts:
        Parts(context).make(5)
    with subscribed(broker.port) as received, serving(contexts[0]), serving(contexts[1]):
        eventually(lambda: all(read_progress(context).name_shared for context in contexts))
        eventually(lambda: received.state().get("name_shared"))
        assert len(arrived(received, 10)) == 10
    assert caplog.text.count("another station publishes as line1") == 2


def test_check_logs_in_without_a_trace_and_names_a_dead_broker(broker, tmp_path):
    context = publishing_station(tmp_path, broker.port)
    with subscribed(broker.port) as received:
        assert "without TLS. Results go to stations/line1/results" in check_mqtt(context)
        single("stations/end", "1", hostname="127.0.0.1", port=broker.port)
        assert eventually(lambda: received) == [("stations/end", 1)]
    broker.stop()
    with pytest.raises(InputError, match=r"refused\. Check that it runs"):
        check_mqtt(context)
