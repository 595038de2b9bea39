"""The MQTT service: one connection after another, for as long as the station runs."""

import logging
import threading
import time
from collections.abc import Callable

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.plant.mqtt.connection import BrokerConnection
from station.plant.mqtt.outbox import ResultOutbox
from station.plant.mqtt.progress import DeliveryProgress, ProgressSaver, first_cursor
from station.plant.mqtt.state import StatePublisher

log = logging.getLogger(__name__)

PAUSES_S = (0.2, 0.5, 1, 2, 5)
_WAITING = "results wait in the store: "
_STEADY_S = 10
_TURN_S = 0.1
_FAREWELL_S = 0.5


def serve_mqtt(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    publisher = _MqttService(context, stopping)
    started()
    publisher.run()


class _MqttService:
    def __init__(self, context: StationContext, stopping: threading.Event) -> None:
        self._context, self._stopping = context, stopping
        self._outbox, self._announcer = ResultOutbox(context, first_cursor(context)), StatePublisher(context)
        self._bookmark = ProgressSaver(context, self._outbox.cursor)
        self._trouble: str | None = None

    def run(self) -> None:
        failures = 0
        try:
            self._note(delivering=False)
            while not self._stopping.is_set():
                began_s = time.monotonic()
                try:
                    self._use_one_connection()
                except InputError as error:
                    self._outbox.settle()
                    # A broker may hang up after a refusal, which is then the cause to name.
                    self._report(_WAITING + (self._outbox.trouble or str(error)))
                    self._outbox.rewind()
                    failures = 0 if time.monotonic() - began_s > _STEADY_S else failures
                    self._stopping.wait(PAUSES_S[min(failures, len(PAUSES_S) - 1)])
                    failures += 1
        finally:
            self._note(delivering=False, at_once=True)

    def _use_one_connection(self) -> None:
        context, outbox, announcer = self._context, self._outbox, self._announcer
        assert context.config.mqtt
        connection = BrokerConnection(context.folder, context.config.mqtt, f"{context.name}-{announcer.instance}")
        with connection.opened(will=(announcer.topic, announcer.offline("connection lost"))):
            announcer.begin(connection)
            while not self._stopping.is_set():
                announcer.tend(connection)
                outbox.send(connection)
                connection.turn(_TURN_S)
                outbox.settle()
                if outbox.trouble is not None:
                    self._report(_WAITING + outbox.trouble if outbox.trouble else announcer.refusal)
            self._send_the_last(connection)
            self._say_farewell(connection)

    def _send_the_last(self, connection: BrokerConnection) -> None:
        """What this has no time for goes at the next start."""
        outbox, end_s = self._outbox, time.monotonic() + _FAREWELL_S
        while time.monotonic() < end_s and not outbox.trouble:
            outbox.look_now()
            outbox.send(connection)
            if outbox.is_empty:
                return
            connection.turn(_TURN_S)
            outbox.settle()

    def _say_farewell(self, connection: BrokerConnection) -> None:
        """If that takes too long, the will says it."""
        end_s, sent = time.monotonic() + _FAREWELL_S, None
        while time.monotonic() < end_s and not (sent and sent.answer is not None):
            if connection.has_room and not sent:
                sent = connection.send(self._announcer.topic, self._announcer.offline("shut down"), retain=True)
            connection.turn(_TURN_S)
        self._outbox.settle()
        if sent and sent.answer is not None:
            connection.leave()

    def _report(self, trouble: str) -> None:
        self._note(delivering=not trouble)
        if trouble != self._trouble:
            log.log(logging.WARNING if trouble else logging.INFO, "MQTT: %s", trouble or "connected to the broker")
        self._trouble = trouble

    def _note(self, *, delivering: bool, at_once: bool = False) -> None:
        progress = DeliveryProgress(
            cursor=self._outbox.cursor, delivering=delivering, name_shared=self._announcer.is_name_shared
        )
        self._bookmark.move(progress, at_once=at_once)
