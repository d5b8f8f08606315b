"""The bridge's key and its server's certificate. Each is made on first use, and then kept."""

import fcntl
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.fleet import FleetSettings
from imbridge.config.saving import write_private
from imbridge.fleet.link.keys import Keys

_CERTIFICATE_DAYS = 36500  # tokens pin it, so a new one would shut every runner out
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ServerCertificate:
    """The files that the server is given, and the certificate in them."""

    file: Path
    key_file: Path
    der: bytes


def fleet_folder(home: Home) -> Path:
    return home.state / "fleet"


def bridge_keys(home: Home) -> Keys:
    file = fleet_folder(home) / "bridge.key"
    with _locked(home):
        if not file.exists():
            write_private(file, Keys().seed.hex())
    if not re.fullmatch(r"[0-9a-f]{64}", text := file.read_text(errors="replace").strip()):
        raise misconfigured(
            f"{file} is damaged. Restore it, or delete it and invite every runner again."
        )
    return Keys(bytes.fromhex(text))


def server_certificate(settings: FleetSettings, home: Home) -> ServerCertificate | None:
    if not settings.serves_tls:
        return None
    own = fleet_folder(home) / "server.pem"
    with _locked(home):
        if not (settings.certificate or own.exists()):
            write_private(own, _new_certificate())
    file, key_file = settings.certificate or own, settings.key or own
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, key_file, password="")
        der = ssl.PEM_cert_to_DER_cert(_PEM.findall(file.read_text(errors="replace"))[0])
    except (OSError, IndexError) as error:
        raise misconfigured(
            f"{file} and {key_file} are not a certificate and its key, in PEM and with no "
            f"password: {error}"
        ) from None
    return ServerCertificate(file, key_file, der)


def pinned_certificate(settings: FleetSettings, home: Home) -> bytes:
    """What a token pins: only a certificate that the bridge has made itself."""
    certificate = server_certificate(settings, home)
    return certificate.der if certificate and not settings.certificate else b""


def frozen(certificate: ServerCertificate, home: Home) -> ServerCertificate:
    """The server reads its files at each reload, and the bridge would not know a renewed one."""
    copy = fleet_folder(home) / "serving.pem"
    files = dict.fromkeys((certificate.file, certificate.key_file))
    write_private(copy, "\n".join(file.read_text(errors="replace") for file in files))
    return ServerCertificate(copy, copy, certificate.der)


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    """The bridge and `imbridge runner invite` may both be the first."""
    home.create()
    fleet_folder(home).mkdir(mode=0o700, exist_ok=True)
    folder = os.open(fleet_folder(home), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _new_certificate() -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=imbridge"),
    )
    start = datetime.now(UTC) - timedelta(days=1)  # a runner's clock may be behind
    end = start + timedelta(days=_CERTIFICATE_DAYS)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), start, end
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (builder.sign(key, hashes.SHA256()).public_bytes(pem) + private).decode()
