"""Loading the TLS certificate and key that a section of the station file names."""

import ssl
from pathlib import Path

from station.domain import InputError


def require_files(section: str, **paths: Path) -> None:
    for setting, path in paths.items():
        if not path.is_file():
            raise InputError(f"{section}.{setting}: {path}: There is no such file")


def load_certificate(context: ssl.SSLContext, section: str, certificate: Path, key: Path) -> None:
    require_files(section, certificate=certificate, key=key)
    try:
        # Without a password given, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{section}.certificate: {certificate} and {key} must be a readable PEM certificate and its own key, "
            "without a passphrase"
        ) from error
