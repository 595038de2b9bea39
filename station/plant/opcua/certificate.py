"""The certificate that identifies this station to OPC UA clients."""

import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID

from station.config import LOOPBACK, OpcuaConfig, StationContext
from station.domain import InputError
from station.system import write_atomically

_DAYS = 20 * 365


@dataclass(frozen=True)
class ServerIdentity:
    """The server's certificate and key. Clients refuse a server whose `uri` differs from the certificate's."""

    certificate: x509.Certificate
    key: RSAPrivateKey
    uri: str


def identity_file(context: StationContext) -> Path:
    """The key and the certificate are in one file, so that a power cut cannot leave only one of them."""
    return context.database.parent / "opcua" / "server.pem"


def read_identity(context: StationContext, config: OpcuaConfig) -> ServerIdentity:
    files, remedy = [identity_file(context)], "Delete it, and the station makes another"
    if config.tls:
        files, remedy = [context.folder / config.tls.certificate, context.folder / config.tls.key], "Correct opcua.tls"
    try:
        return _parse_identity(files[0].read_bytes(), files[-1].read_bytes())
    except (OSError, ValueError, TypeError, x509.ExtensionNotFound) as error:
        raise InputError(f"{' and '.join(map(str, files))}: unfit for OPC UA: {error}. {remedy}") from None


def provide_identity(context: StationContext, config: OpcuaConfig) -> ServerIdentity:
    """Creates the identity at the first start. Also writes a copy of the certificate for clients."""
    path = identity_file(context)
    if not config.tls and not path.exists():
        write_atomically(path, _create_pem(context, config), private=True)
    identity = read_identity(context, config)
    write_atomically(path.with_name("certificate.der"), identity.certificate.public_bytes(serialization.Encoding.DER))
    return identity


def _parse_identity(certificate_pem: bytes, key_pem: bytes) -> ServerIdentity:
    certificate = x509.load_pem_x509_certificate(certificate_pem)
    key = serialization.load_pem_private_key(key_pem, None)
    if not isinstance(key, RSAPrivateKey) or key.key_size < 2048 or key.public_key() != certificate.public_key():
        raise ValueError("the key must be the certificate's, and RSA of 2048 bits or more")
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise ValueError(f"the certificate expired on {certificate.not_valid_after_utc:%Y-%m-%d}")
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if not (uris := names.get_values_for_type(x509.UniformResourceIdentifier)):
        raise ValueError("the certificate has no URI among its alternative names")
    return ServerIdentity(certificate, key, uris[0])


def _create_pem(context: StationContext, config: OpcuaConfig) -> bytes:
    key, name = cert_gen.generate_private_key(), quote(context.name)
    names: list[x509.GeneralName] = [
        x509.UniformResourceIdentifier(f"urn:station:{name}"),
        *(x509.DNSName(host) for host in dict.fromkeys([socket.gethostname(), "localhost"]) if host.isascii()),
        *(x509.IPAddress(each) for each in dict.fromkeys([config.address, LOOPBACK]) if not each.is_unspecified),
    ]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = cert_gen.generate_self_signed_app_certificate(key, f"Station {name}"[:64], {}, names, uses, _DAYS)
    return cert_gen.dump_private_key_as_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)
