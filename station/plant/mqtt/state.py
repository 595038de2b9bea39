"""The retained message that says how the station is, and the last will that replaces it."""

import json
import logging
import math
import secrets
import time
from collections.abc import Mapping

from station.config.station_file import StationContext
from station.plant.health import read_health
from station.plant.mqtt.connection import BrokerConnection, SentMessage
from station.system.timestamps import stored_time

log = logging.getLogger(__name__)

LOOK_S = 1.0
REPEAT_S = 10.0


def topic_of(context: StationContext, level: str) -> str:
    assert context.config.mqtt
    return f"{context.config.mqtt.topic}/{context.name}/{level}"


def encoded(message: Mapping[str, object]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


class StatePublisher:
    """`instance` is new at each start, and part of the client ID.

    With the name alone as that ID, two stations of one name would throw each other out, and neither would know why.
    """

    def __init__(self, context: StationContext) -> None:
        self.topic, self.instance = topic_of(context, "state"), secrets.token_hex(4)
        self._context = context
        self._said: dict[str, object] = {}
        self._sent: SentMessage | None = None
        self._looked_s = self._said_s = self._namesake_s = -math.inf
        self.refusal = ""

    @property
    def is_name_shared(self) -> bool:
        return time.monotonic() - self._namesake_s < 3 * REPEAT_S

    def offline(self, cause: str) -> bytes:
        return encoded({"station": self._context.name, "instance": self.instance, "online": False, "cause": cause})

    def begin(self, connection: BrokerConnection) -> None:
        connection.watch(self.topic)
        self._said = {}

    def tend(self, connection: BrokerConnection) -> None:
        """A broker may hang up after a refusal, so a refused state waits while the results have their turn."""
        if self._sent and self._sent.answer is not None:
            self.refusal = self._sent.refusal
        while connection.heard:
            self._hear(connection.heard.popleft())
        if time.monotonic() - self._looked_s < LOOK_S or not connection.has_room:
            return
        state, self._looked_s = self._state(), time.monotonic()
        if (state != self._said and not self.refusal) or self._looked_s - self._said_s >= REPEAT_S:
            self._sent = connection.send(self.topic, encoded({**state, "time": stored_time()}), retain=True)
            self._said, self._said_s = state, self._looked_s

    def _state(self) -> dict[str, object]:
        health = read_health(self._context)
        status = health.status
        return {
            "station": self._context.name,
            "instance": self.instance,
            "online": True,
            **health.as_json(),
            "recipe": status and status.recipe.name,
            "recipe_version": status and status.recipe.version,
            "notice": status.notice.name.lower() if status and status.notice else None,
            "name_shared": self.is_name_shared,
        }

    def _hear(self, payload: bytes) -> None:
        """Anything but a namesake is answered at once: after a power cut, the old will may come after the new state."""
        try:
            message = json.loads(payload)
            is_namesake = message["online"] is True and message["instance"] != self.instance
        except (ValueError, LookupError, TypeError, RecursionError):
            is_namesake = False
        if not is_namesake:
            self._said = {}
            return
        if not self.is_name_shared:
            log.error("another station publishes as %s; give each its own name in its station file", self._context.name)
        self._namesake_s = time.monotonic()
