"""One connection to the broker, driven by its caller's thread.

paho would reconnect and resend from its memory, and takes a refusal for a delivery. So each connection has a new client
with a clean session, and the store is the only queue.
"""

import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from station.config.mqtt import MqttConfig
from station.domain.errors import InputError
from station.plant.mqtt.credentials import password, tls_context

MOST_UNANSWERED = 100
_NO_SUBSCRIBER = 0x10
_UNSUPPORTED_VERSION = 0x84
_TIMED_OUT = 0x8D
_HEADER_BYTES = 16


@dataclass
class SentMessage:
    """`answer` is the broker's, once it has come."""

    topic: str
    at_s: float
    answer: ReasonCode | None = None

    @property
    def found_nobody(self) -> bool:
        return self.answer is not None and self.answer.value == _NO_SUBSCRIBER

    @property
    def refusal(self) -> str:
        if self.answer is None or not self.answer.is_failure:
            return ""
        return f"the broker refuses {self.topic} ({self.answer}); check its access list and its limits"


class BrokerConnection:
    """`heard` holds the latest messages of others on the topics that are watched."""

    def __init__(self, folder: Path, config: MqttConfig, client_id: str) -> None:
        self.heard: deque[bytes] = deque(maxlen=10)
        self._config = config
        self._unanswered: dict[int, SentMessage] = {}
        self._most_unanswered, self._most_bytes = MOST_UNANSWERED, 2**28
        self._welcome: ReasonCode | None = None
        self._farewell: ReasonCode | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.connect_timeout, client.max_inflight_messages = config.timeout_s, 0
        client.on_connect, client.on_disconnect, client.on_publish = self._connected, self._dropped, self._answered
        client.on_message = lambda _client, _data, message: self.heard.append(bytes(message.payload))
        client.on_socket_open = _send_at_once
        if config.user:
            client.username_pw_set(config.user, password(folder, config))
        if config.uses_tls:
            client.tls_set_context(tls_context(folder, config))

    @property
    def has_room(self) -> bool:
        """paho does not keep to the broker's Receive Maximum."""
        return len(self._unanswered) < self._most_unanswered

    @contextmanager
    def opened(self, will: tuple[str, bytes] | None = None) -> Iterator["BrokerConnection"]:
        """The broker publishes the will unless `leave` is called."""
        if will:
            self._client.will_set(*will, qos=1, retain=True)
        try:
            self._connect()
            yield self
        finally:
            if link := self._client.socket():
                link.close()

    def leave(self) -> None:
        with suppress(OSError):
            self._client.disconnect()

    def watch(self, topic: str) -> None:
        """For what others publish there from now on."""
        self._client.subscribe(topic, options=SubscribeOptions(noLocal=True, retainHandling=2))

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> SentMessage:
        if len(payload) + len(topic.encode()) + _HEADER_BYTES > self._most_bytes:
            raise self._trouble(f"it takes {self._most_bytes} bytes, and a message has {len(payload)}; raise its limit")
        sent = self._unanswered[self._client.publish(topic, payload, 1, retain).mid] = SentMessage(
            topic, time.monotonic()
        )
        return sent

    def turn(self, wait_s: float) -> None:
        """Takes in what the broker has sent, or waits for it."""
        if self._client.loop(wait_s) or not self._client.socket():
            raise self._trouble(self._why_closed())
        oldest = next(iter(self._unanswered.values()), None)
        if oldest and time.monotonic() - oldest.at_s > self._config.timeout_s:
            raise self._trouble(self._silence())

    def _connect(self) -> None:
        try:
            self._client.connect(*self._config.address, keepalive=self._config.timeout_s, clean_start=True)
        except ssl.SSLCertVerificationError as error:
            raise self._trouble(f"its certificate fails ({error.verify_message}); check mqtt.ca and host") from error
        except OSError as error:
            is_tls = isinstance(error, ssl.SSLError | ConnectionResetError)
            remedy = "a broker without TLS needs 'tls: false'" if is_tls else "check that it runs, and host and port"
            raise self._trouble(f"{error.strerror or 'no answer'}; {remedy}") from error
        while self._welcome is None:  # paho's keep-alive ends this
            self.turn(0.1)

    def _why_closed(self) -> str:
        if self._farewell is not None and self._farewell.value == _TIMED_OUT:
            return self._silence()
        if self._welcome is None:
            return "it did not let the station in; check whether it needs TLS or a client certificate, and has MQTT 5"
        if self._welcome.value == _UNSUPPORTED_VERSION:
            return "it lacks MQTT 5, without which a refused result cannot be told from a delivered one"
        if self._welcome.is_failure:
            return f"it did not let the station in ({self._welcome}); check mqtt.user, the password and its access list"
        return f"it closed the connection ({self._farewell})" if self._farewell else "the connection was lost"

    def _silence(self) -> str:
        return f"no answer in {self._config.timeout_s} s"

    def _trouble(self, text: str) -> InputError:
        return InputError("broker {} port {}: {}".format(*self._config.address, text))

    def _connected(self, _client: Client, _data: Any, _flags: Any, code: ReasonCode, limits: Properties | None) -> None:
        self._welcome = code
        self._most_unanswered = min(MOST_UNANSWERED, getattr(limits, "ReceiveMaximum", MOST_UNANSWERED))
        self._most_bytes = getattr(limits, "MaximumPacketSize", self._most_bytes)

    def _dropped(self, _client: Client, _data: Any, flags: Any, code: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server or code.value == _TIMED_OUT:
            self._farewell = code

    def _answered(self, _client: Client, _data: Any, mid: int, code: ReasonCode, _properties: Any) -> None:
        if sent := self._unanswered.pop(mid, None):
            sent.answer = code


def _send_at_once(_client: Client, _data: Any, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
