"""The settings by which a block reaches an MQTT broker."""

import ipaddress
import os
import ssl
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from kafflow.errors import UsageError
from kafflow.net.addresses import is_local
from kafflow.settings import Settings

PASSWORD_VARIABLE = "KAFFLOW_MQTT_PASSWORD"  # noqa: S105
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_TEXT_BYTES = 1024


def _address(given: str) -> str:
    """The address in full. A wrong one is not shown, as it may hold a password."""
    if "@" in given:
        raise ValueError("must not hold a user or a password; use username and password_file")
    try:
        url = urlsplit(given if "://" in given else f"mqtt://{given}")
        host, port = (url.hostname or "").encode("idna").decode(), url.port or _PORTS[url.scheme]
        is_sound = host and url.scheme in _PORTS and not (url.path.strip("/") or url.query)
    except ValueError, KeyError:
        is_sound = False
    if not is_sound:
        raise ValueError("must be HOST, HOST:PORT, or either after mqtt:// or mqtts://")
    return f"{url.scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _text(given: str) -> str:
    if not (given.isprintable() and 0 < len(given.encode()) <= _MOST_TEXT_BYTES):
        raise ValueError(f"must be printable text of 1 to {_MOST_TEXT_BYTES:,} bytes")
    return given


def _parse_ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


class _IPAddressSocket(ssl.SSLSocket):
    """Checks a certificate for an IP address as mosquitto's clients do.

    Unlike OpenSSL, they fall back to the common name if no alternative name is a DNS name.
    """

    def do_handshake(self, block: bool = False) -> None:
        super().do_handshake(block)
        certificate: Any = self.getpeercert() or {}
        alternatives = certificate.get("subjectAltName", ())
        names = [name for kind, name in alternatives if kind == "IP Address"]
        if not any(kind == "DNS" for kind, _ in alternatives):
            subject = certificate.get("subject", ())
            names += [name for part in subject for kind, name in part if kind == "commonName"]
        expected = ipaddress.ip_address(self.server_hostname or "")
        if expected not in map(_parse_ip_address, names):
            self.close()
            raise ssl.SSLCertVerificationError(
                ssl.SSL_ERROR_SSL, f"certificate verify failed: it is not valid for {expected}"
            )


Text = Annotated[str, AfterValidator(_text)]


class BrokerSettings(Settings):
    """Where a broker is, and who calls it. No setting is a secret, so none is saved or shown."""

    broker: Annotated[str, AfterValidator(_address)] = Field(
        "mqtt://localhost:1883", description="HOST or HOST:PORT; after mqtts:// for TLS."
    )
    username: Text | None = Field(None, description="The name to log in by.")
    password_file: Path | None = Field(
        None, description=f"A file that holds the password, if {PASSWORD_VARIABLE} does not."
    )
    ca_file: Path | None = Field(None, description="Certificates to trust, if not the system's.")
    cert_file: Path | None = Field(None, description="Its own certificate and key, as PEM.")
    insecure: bool = Field(False, description="Send the password to another machine without TLS.")

    @model_validator(mode="after")
    def _check_protection(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("password_file needs username")
        if (self.ca_file or self.cert_file) and not self._is_encrypted:
            raise ValueError("certificates need a broker that starts with mqtts://")
        return self

    @property
    def _is_encrypted(self) -> bool:
        return self.broker.startswith("mqtts:")

    @property
    def is_loopback(self) -> bool:
        """Whether the broker is on this machine."""
        url = urlsplit(self.broker)
        return url.hostname == "localhost" or is_local(f"tcp://{url.netloc}")

    def password(self) -> str | None:
        """The password, if there is one, and a safe way for it."""
        password = os.environ.get(PASSWORD_VARIABLE) if self.username else None
        if self.password_file:
            password = self.password_file.read_text("utf-8", "replace").rstrip("\r\n")
        if password and not (self._is_encrypted or self.is_loopback or self.insecure):
            raise UsageError("the password would travel in the clear; use mqtts://, or `insecure`")
        return password

    def tls(self) -> ssl.SSLContext | None:
        """What checks the broker's certificate and name."""
        if not self._is_encrypted:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file)
        except OSError as error:
            raise UsageError(f"`ca_file` or `cert_file` cannot be used: {error}") from None
        # Python's strict mode rejects a CA without the key usage extension, which is what the usual
        # `openssl req -x509` makes, and which mosquitto's clients accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if _parse_ip_address(urlsplit(self.broker).hostname or ""):
            context.check_hostname, context.sslsocket_class = False, _IPAddressSocket
        return context
