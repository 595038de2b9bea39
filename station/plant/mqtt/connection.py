"""One connection to the broker, driven by its caller's thread.

Left to itself, paho would reconnect and resend from its memory, and would count a refused message as delivered. So each
connection has a new client with a clean session, and the records are the only queue. The password and the
certificates are read at each connection, so their files can be renewed.
"""

import secrets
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
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from station.config import MqttConfig, StationContext
from station.domain import InputError
from station.system import load_certificate, require_files

MAX_UNANSWERED = 100
_NO_SUBSCRIBER = 0x10
_UNSUPPORTED_VERSION = 0x84
_TIMED_OUT = 0x8D
_HEADER_BYTES = 16
_MAX_PASSWORD_BYTES = 16 * 1024


@dataclass
class SentMessage:
    """A message that has been sent. `answer` is the broker's answer, once it has come."""

    topic: str
    at_s: float
    answer: ReasonCode | None = None

    @property
    def has_no_subscriber(self) -> bool:
        return self.answer is not None and self.answer.value == _NO_SUBSCRIBER

    @property
    def refusal(self) -> str:
        if self.answer is None or not self.answer.is_failure:
            return ""
        return f"the broker refuses {self.topic} ({self.answer}). Check its access list and its limits"


class BrokerConnection:
    """One MQTT 5 connection. `received` holds the latest messages from others on the subscribed topics."""

    def __init__(self, folder: Path, config: MqttConfig, client_id: str) -> None:
        self.received: deque[bytes] = deque(maxlen=10)
        self._config, self._no_answer = config, f"no answer in {config.timeout_s} s"
        self._unanswered: dict[int, SentMessage] = {}
        self._max_unanswered, self._max_bytes = MAX_UNANSWERED, 2**28
        self._connect_code: ReasonCode | None = None
        self._disconnect_code: ReasonCode | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.connect_timeout, client.max_inflight_messages = config.timeout_s, 0
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        client.on_message = lambda _client, _data, message: self.received.append(bytes(message.payload))
        client.on_socket_open = _disable_send_delay
        if config.user:
            client.username_pw_set(config.user, read_password(folder, config))
        if config.uses_tls:
            client.tls_set_context(_tls_context(folder, config))

    @property
    def has_room(self) -> bool:
        """Whether another message may be sent. paho itself ignores the broker's Receive Maximum."""
        return len(self._unanswered) < self._max_unanswered

    @contextmanager
    def opened(self, will: tuple[str, bytes] | None = None) -> Iterator["BrokerConnection"]:
        """The broker publishes the will unless `disconnect` is called."""
        if will:
            self._client.will_set(*will, qos=1, retain=True)
        try:
            self._connect()
            yield self
        finally:
            if link := self._client.socket():
                link.close()

    def disconnect(self) -> None:
        with suppress(OSError):
            self._client.disconnect()

    def subscribe(self, topic: str) -> None:
        """Subscribes to what others publish on the topic from now on."""
        self._client.subscribe(topic, options=SubscribeOptions(noLocal=True, retainHandling=2))

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> SentMessage:
        if len(payload) + len(topic.encode()) + _HEADER_BYTES > self._max_bytes:
            raise self._error(f"it takes {self._max_bytes} bytes, and a message has {len(payload)}. Raise its limit")
        message_id = self._client.publish(topic, payload, 1, retain).mid
        sent = self._unanswered[message_id] = SentMessage(topic, time.monotonic())
        return sent

    def poll(self, wait_s: float) -> None:
        """Reads what the broker has sent, and waits up to `wait_s` for it."""
        if self._client.loop(wait_s) or not self._client.socket():
            raise self._error(self._why_closed())
        oldest = next(iter(self._unanswered.values()), None)
        if oldest and time.monotonic() - oldest.at_s > self._config.timeout_s:
            raise self._error(self._no_answer)

    def _connect(self) -> None:
        try:
            self._client.connect(*self._config.address, keepalive=self._config.timeout_s, clean_start=True)
        except ssl.SSLCertVerificationError as error:
            raise self._error(f"its certificate fails ({error.verify_message}). Check mqtt.ca and host") from error
        except OSError as error:
            remedy = "Check that it runs, and its host and port"
            if isinstance(error, ssl.SSLError | ConnectionResetError):
                remedy = "A broker without TLS needs 'tls: false'"
            raise self._error(f"{error.strerror or 'no answer'}. {remedy}") from error
        while self._connect_code is None:  # paho's keep-alive ends this
            self.poll(0.1)

    def _why_closed(self) -> str:
        if self._disconnect_code is not None and self._disconnect_code.value == _TIMED_OUT:
            return self._no_answer
        if self._connect_code is None:
            return "it did not let the station in. Check whether it needs TLS or a client certificate, and has MQTT 5"
        if self._connect_code.value == _UNSUPPORTED_VERSION:
            return "it lacks MQTT 5. Without that, the station cannot tell a refused result from a delivered one"
        if self._connect_code.is_failure:
            return f"it did not let the station in ({self._connect_code}). Check mqtt.user, password and access list"
        if self._disconnect_code:
            return f"it closed the connection ({self._disconnect_code})"
        return "the connection was lost"

    def _error(self, text: str) -> InputError:
        return InputError("broker {} port {}: {}".format(*self._config.address, text))

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, code: ReasonCode, limits: Any) -> None:
        self._connect_code = code
        self._max_unanswered = min(MAX_UNANSWERED, getattr(limits, "ReceiveMaximum", MAX_UNANSWERED))
        self._max_bytes = getattr(limits, "MaximumPacketSize", self._max_bytes)

    def _on_disconnect(self, _client: Client, _data: Any, flags: Any, code: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server or code.value == _TIMED_OUT:
            self._disconnect_code = code

    def _on_publish(self, _client: Client, _data: Any, mid: int, code: ReasonCode, _properties: Any) -> None:
        if sent := self._unanswered.pop(mid, None):
            sent.answer = code


@contextmanager
def temporary_connection(context: StationContext, config: MqttConfig) -> Iterator[BrokerConnection]:
    """Connects under a client ID of its own, so that the running station's connection is not disturbed."""
    with BrokerConnection(context.folder, config, f"{context.name}-{secrets.token_hex(4)}").opened() as connection:
        yield connection
        connection.disconnect()


def _disable_send_delay(_client: Client, _data: Any, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def read_password(folder: Path, config: MqttConfig) -> str | None:
    """No error names the file, in case someone wrote the password itself in place of the file's name."""
    if not config.password_file:
        return None
    try:
        with (folder / config.password_file).open("rb") as file:
            data = file.read(_MAX_PASSWORD_BYTES + 1)
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise InputError(f"mqtt.password_file: {error.strerror}. Name a file that the station can read") from None
    except ValueError:
        text = ""
    if len(text.splitlines()) != 1 or len(data) > _MAX_PASSWORD_BYTES:
        raise InputError("mqtt.password_file: must hold the password alone, on one line of UTF-8, in up to 16 KiB")
    return text


def _tls_context(folder: Path, config: MqttConfig) -> ssl.SSLContext:
    """If `ca` is given, only that authority is trusted. The broker's certificate is always checked."""
    if config.ca:
        require_files("mqtt", ca=folder / config.ca)
    try:
        context = ssl.create_default_context(cafile=folder / config.ca if config.ca else None)
    except OSError as error:
        raise InputError(f"mqtt.ca: {config.ca} must be a readable PEM certificate ({error.strerror})") from error
    if config.certificate and config.key:
        load_certificate(context, "mqtt", folder / config.certificate, folder / config.key)
    return context
