"""The station file's `mqtt` section."""

import re
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from station.config.plc_link import Port
from station.config.yaml_file import Section, Text

_HOST = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*"
_SECRET_KEY = "pass(word|wd|phrase)?|pwd|secret|token|url"


def as_section(written: object) -> object:
    """Takes a plain text as the host, so that a password in it is refused without being repeated in the message."""
    return {"host": written} if isinstance(written, str) else written


class MqttConfig(Section):
    """The MQTT broker to which the station publishes its results and its status."""

    host: Annotated[str, Field(max_length=253)]
    """The broker's name or address, without `mqtt://` and without a port."""
    port: Port | None = None
    """The broker's port. Without it, the port is 8883 with TLS and 1883 without."""
    topic: Annotated[str, Field(max_length=200)] = "stations"
    """The levels of the topic that come before the station's name."""
    tls: bool | None = None
    """Whether to use TLS. Without this key, it is used unless the broker is on this PC and no certificate is named."""
    ca: Text | None = None
    """A PEM file with the only certificate authority to trust. Without it, those of the system are trusted."""
    certificate: Text | None = None
    """A PEM file with the station's own certificate, if the broker asks for one."""
    key: Text | None = None
    """A PEM file with the key of that certificate, without a passphrase."""
    user: Text | None = None
    """The user name for the broker."""
    password_file: Text | None = None
    """A file that holds only the user's password."""
    password_in_clear: bool = False
    """Allows the password to be sent to another PC without TLS."""
    history: bool = True
    """Whether the first start also sends the records from before MQTT was set up."""
    wait_for_subscriber: bool = True
    """Whether a result is kept and sent again while the broker says that nobody subscribes to it."""
    timeout_s: Annotated[int, Field(ge=1, le=300)] = 10
    """The keep-alive interval, and the longest wait for an answer from the broker, in seconds."""

    @property
    def is_local(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def uses_tls(self) -> bool:
        return self.tls if self.tls is not None else bool(self.ca or self.certificate or not self.is_local)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, written: object) -> object:
        """Checks the whole section, because the message about a single key would repeat its value."""
        if isinstance(written, dict) and any(re.fullmatch(_SECRET_KEY, str(key).lower()) for key in written):
            raise ValueError("Give only host and port here. A password belongs in its own file, named by password_file")
        if isinstance(written, dict) and not re.fullmatch(_HOST, str(written.get("host", "missing"))):
            raise ValueError("host must be a name or an address alone, without mqtt://, a user or a port")
        return written

    @field_validator("topic")
    @classmethod
    def _is_a_plain_topic(cls, topic: str) -> str:
        if not (re.fullmatch(r"(?!\$)[^/+#]+(/[^/+#]+)*", topic) and topic.isprintable()):
            raise ValueError("The topic must be levels with '/' between them, without '+', '#' or a leading '$'")
        return topic

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("The keys certificate and key go together. Give both or neither")
        if self.tls is False and (self.ca or self.certificate):
            raise ValueError("ca, certificate and key need TLS, but tls is false")
        if self.password_file and not self.user:
            raise ValueError("password_file needs a user. Add the key user")
        if self.password_file and not (self.uses_tls or self.is_local or self.password_in_clear):
            raise ValueError("Without TLS, others could read the password. Use TLS, or set password_in_clear to true")
        return self
