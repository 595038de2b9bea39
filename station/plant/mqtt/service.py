"""The MQTT service, and its check for `station check`."""

import logging
import threading
import time
from collections.abc import Callable

from station.config import StationContext
from station.domain import InputError
from station.plant.mqtt.connection import BrokerConnection, temporary_connection
from station.plant.mqtt.outbox import ResultOutbox
from station.plant.mqtt.progress import DeliveryProgress, ProgressSaver, first_cursor
from station.plant.mqtt.state import StatePublisher, topic_of

log = logging.getLogger(__name__)

RETRY_DELAYS_S = (0.2, 0.5, 1, 2, 5)
_WAITING = "results wait in the store: "
_STABLE_AFTER_S = 10
_POLL_S = 0.1
SHUTDOWN_TIMEOUT_S = 0.5


def check_mqtt(context: StationContext) -> str:
    """Only logs in, so that a running station and its subscribers notice nothing."""
    if not (config := context.config.mqtt):
        return ""
    with temporary_connection(context, config):
        (host, port), security = config.address, "with TLS" if config.uses_tls else "without TLS"
    return f"broker {host} port {port} lets the station in, {security}. Results go to {topic_of(context, 'results')}"


def serve_mqtt(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    service = _MqttService(context, stopping)
    started()
    service.run()


class _MqttService:
    """Publishes the results and the state, and connects again whenever the connection ends."""

    def __init__(self, context: StationContext, stopping: threading.Event) -> None:
        self._context, self._stopping = context, stopping
        self._outbox, self._state = ResultOutbox(context, first_cursor(context)), StatePublisher(context)
        self._progress = ProgressSaver(context, self._outbox.cursor)
        self._problem: str | None = None

    def run(self) -> None:
        failures = 0
        try:
            self._save_progress(delivering=False)
            while not self._stopping.is_set():
                began_s = time.monotonic()
                try:
                    self._use_one_connection()
                except InputError as error:
                    self._outbox.process_answers()
                    # A broker may disconnect after a refusal. The refusal is then the real cause.
                    self._report(_WAITING + (self._outbox.problem or str(error)))
                    self._outbox.rewind()
                    failures = 0 if time.monotonic() - began_s > _STABLE_AFTER_S else failures
                    self._stopping.wait(RETRY_DELAYS_S[min(failures, len(RETRY_DELAYS_S) - 1)])
                    failures += 1
        finally:
            self._save_progress(delivering=False, at_once=True)

    def _use_one_connection(self) -> None:
        context, outbox, state = self._context, self._outbox, self._state
        assert context.config.mqtt
        connection = BrokerConnection(context.folder, context.config.mqtt, f"{context.name}-{state.instance}")
        with connection.opened(will=(state.topic, state.offline_message("connection lost"))):
            state.begin(connection)
            while not self._stopping.is_set():
                state.publish_if_due(connection)
                outbox.send(connection)
                connection.poll(_POLL_S)
                outbox.process_answers()
                if outbox.problem is not None:
                    self._report(_WAITING + outbox.problem if outbox.problem else state.refusal)
            self._send_last_records(connection)
            self._publish_shutdown(connection)

    def _send_last_records(self, connection: BrokerConnection) -> None:
        """Records that cannot be sent in time are sent at the next start."""
        outbox, end_s = self._outbox, time.monotonic() + SHUTDOWN_TIMEOUT_S
        while time.monotonic() < end_s and not outbox.problem:
            outbox.read_now()
            outbox.send(connection)
            if outbox.is_empty:
                return
            connection.poll(_POLL_S)
            outbox.process_answers()

    def _publish_shutdown(self, connection: BrokerConnection) -> None:
        """If this takes too long, the broker publishes the last will instead."""
        end_s, sent = time.monotonic() + SHUTDOWN_TIMEOUT_S, None
        while time.monotonic() < end_s and not (sent and sent.answer is not None):
            if connection.has_room and not sent:
                sent = connection.send(self._state.topic, self._state.offline_message("shut down"), retain=True)
            connection.poll(_POLL_S)
        self._outbox.process_answers()
        if sent and sent.answer is not None:
            connection.disconnect()

    def _report(self, problem: str) -> None:
        self._save_progress(delivering=not problem)
        if problem != self._problem:
            log.log(logging.WARNING if problem else logging.INFO, "MQTT: %s", problem or "connected to the broker")
        self._problem = problem

    def _save_progress(self, *, delivering: bool, at_once: bool = False) -> None:
        progress = DeliveryProgress(
            cursor=self._outbox.cursor, delivering=delivering, name_shared=self._state.is_name_shared
        )
        self._progress.save(progress, at_once=at_once)
