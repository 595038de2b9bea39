"""The retained message that says how the station is, and the last will that replaces it."""

import json
import logging
import math
import secrets
import time
from collections.abc import Mapping

from station.config import StationContext
from station.plant.health import read_health
from station.plant.mqtt.connection import BrokerConnection, SentMessage
from station.system import stored_time

log = logging.getLogger(__name__)

POLL_S = 1.0
REPEAT_S = 10.0


def topic_of(context: StationContext, level: str) -> str:
    assert context.config.mqtt
    return f"{context.config.mqtt.topic}/{context.name}/{level}"


def encode_message(message: Mapping[str, object]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


class StatePublisher:
    """Publishes the station's state when it changes, and notices another station of the same name.

    `instance` is new at each start, and is used in the client ID. With the name alone as that ID, two stations of one
    name would disconnect each other, and neither would know why.
    """

    def __init__(self, context: StationContext) -> None:
        self.topic, self.instance = topic_of(context, "state"), secrets.token_hex(4)
        self._context, self._identity = context, {"station": context.name, "instance": self.instance}
        self._published: dict[str, object] = {}
        self._sent: SentMessage | None = None
        self._read_s = self._published_s = self._same_name_s = -math.inf
        self.refusal = ""

    @property
    def is_name_shared(self) -> bool:
        return time.monotonic() - self._same_name_s < 3 * REPEAT_S

    def offline_message(self, cause: str) -> bytes:
        return encode_message({**self._identity, "online": False, "cause": cause})

    def begin(self, connection: BrokerConnection) -> None:
        connection.subscribe(self.topic)
        self._published = {}

    def publish_if_due(self, connection: BrokerConnection) -> None:
        """A broker may disconnect after a refusal. So a refused state is repeated rarely, to let results pass."""
        if self._sent and self._sent.answer is not None:
            self.refusal = self._sent.refusal
        while connection.received:
            self._on_message(connection.received.popleft())
        if time.monotonic() - self._read_s < POLL_S or not connection.has_room:
            return
        state, self._read_s = self._state(), time.monotonic()
        if (state != self._published and not self.refusal) or self._read_s - self._published_s >= REPEAT_S:
            self._sent = connection.send(self.topic, encode_message({**state, "time": stored_time()}), retain=True)
            self._published, self._published_s = state, self._read_s

    def _state(self) -> dict[str, object]:
        health = read_health(self._context)
        status = health.status
        return {
            **self._identity,
            "online": True,
            **health.as_json(),
            "recipe": status and status.recipe.name,
            "recipe_version": status and status.recipe.version,
            "notice": status.notice.name.lower() if status and status.notice else None,
            "name_shared": self.is_name_shared,
        }

    def _on_message(self, payload: bytes) -> None:
        """After a power cut, the old last will may replace the new state. So the state is then sent again at once."""
        try:
            message = json.loads(payload)
            is_other_station = message["online"] is True and message["instance"] != self.instance
        except (ValueError, LookupError, TypeError, RecursionError):
            is_other_station = False
        if not is_other_station:
            self._published = {}
            return
        if not self.is_name_shared:
            log.error("another station publishes as %s. Give each its own name in its station file", self._context.name)
        self._same_name_s = time.monotonic()
