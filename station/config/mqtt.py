"""The station file's section on the MQTT broker."""

import re
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from station.config.plc_link import Port
from station.config.yaml_file import Section, Text

_HOST = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*"
_SECRET_KEY = "pass(word|wd|phrase)?|pwd|secret|token|url"


def as_section(written: object) -> object:
    """A bare address is taken as the host, so that a password in it is refused without being quoted."""
    return {"host": written} if isinstance(written, str) else written


class MqttConfig(Section):
    """`ca`, `certificate` and `key` are PEM files. `history` is whether a first start also sends earlier records."""

    host: Annotated[str, Field(max_length=253)]
    port: Port | None = None
    topic: Annotated[str, Field(max_length=200)] = "stations"
    tls: bool | None = None
    ca: Text | None = None
    certificate: Text | None = None
    key: Text | None = None
    user: Text | None = None
    password_file: Text | None = None
    password_in_clear: bool = False
    history: bool = True
    wait_for_subscriber: bool = True
    timeout_s: Annotated[int, Field(ge=1, le=300)] = 10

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
        """A complaint about one key would quote its value."""
        if isinstance(written, dict) and any(re.fullmatch(_SECRET_KEY, str(key).lower()) for key in written):
            raise ValueError("takes host and port; a password belongs in a file of its own, named by password_file")
        if isinstance(written, dict) and not re.fullmatch(_HOST, str(written.get("host", "missing"))):
            raise ValueError("host must be a name or an address alone, without mqtt://, a user or a port")
        return written

    @field_validator("topic")
    @classmethod
    def _is_a_plain_topic(cls, topic: str) -> str:
        if not (re.fullmatch(r"(?!\$)[^/+#]+(/[^/+#]+)*", topic) and topic.isprintable()):
            raise ValueError("must be levels with '/' between them, without '+', '#' or a leading '$'")
        return topic

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("certificate and key go together")
        if self.tls is False and (self.ca or self.certificate):
            raise ValueError("ca, certificate and key need TLS, but tls is false")
        if self.password_file and not self.user:
            raise ValueError("password_file needs a user")
        if self.password_file and not (self.uses_tls or self.is_local or self.password_in_clear):
            raise ValueError("without TLS the password would cross the network in clear; see password_in_clear")
        return self
