"""The password and the certificates for MQTT. They are read at each connection, so the files can be renewed."""

import ssl
from pathlib import Path

from station.config.mqtt import MqttConfig
from station.domain.errors import InputError
from station.system.tls import load_certificate, require_files

_MAX_PASSWORD_BYTES = 16 * 1024


def password(folder: Path, config: MqttConfig) -> str | None:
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


def tls_context(folder: Path, config: MqttConfig) -> ssl.SSLContext:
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
