"""How to reach the MQTT broker: settings, clients made from them, reconnection, and what a failure means."""

import asyncio
import functools
import logging
import os
import random
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import aiomqtt
import click
import paho.mqtt.client as paho
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.enums import CallbackAPIVersion

from fcwatch.errors import InputError
from fcwatch.profile import Section
from fcwatch.topics import DEFAULT_PREFIX, Topics

DEFAULT_URL = "mqtt://127.0.0.1:1883"
PASSWORD_VARIABLE = "FCWATCH_PASSWORD"
KEEPALIVE = 10  # seconds; a dead link is noticed within twice this
FIRST_RETRY, LAST_RETRY = 0.1, 5.0  # seconds

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NO_DELAY = (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

log = logging.getLogger(__name__)

T = TypeVar("T")


class CredentialError(InputError):
    """A password or certificate cannot be read."""


class _Client(aiomqtt.Client):
    """Fails at once, and with the cause, when the broker hangs up before it has answered.

    That is how a client certificate is refused. aiomqtt alone would wait out its timeout, and paho
    gives the socket's error only to its logger, which is otherwise silenced: `name_failure` says it better.
    """

    def __init__(self, host: str, port: int, **options: Any) -> None:
        self._socket_error: OSError | None = None
        logger = logging.Logger("mqtt", logging.ERROR)
        logger.addFilter(self._keep_socket_error)
        super().__init__(host, port, logger=logger, **options)

    def _keep_socket_error(self, record: logging.LogRecord) -> bool:
        self._socket_error = next((arg for arg in record.args or () if isinstance(arg, OSError)), None)
        return False

    def _on_disconnect(self, *arguments: Any, **keywords: Any) -> None:
        if self._lock.locked() and not self._connected.done():
            error = aiomqtt.MqttError("the broker hung up")
            error.__cause__ = self._socket_error or ConnectionResetError()
            self._connected.set_exception(error)
        super()._on_disconnect(*arguments, **keywords)


class Broker(Section, frozen=True):
    """Holds where the password is, never the password, so that it is safe to print."""

    url: str = DEFAULT_URL
    prefix: str = DEFAULT_PREFIX
    username: str | None = None
    password_file: str | None = None
    """Left out, the password comes from FCWATCH_PASSWORD."""
    ca_file: str | None = None
    """Left out, the system's certificate authorities are trusted. Verification is always on."""
    cert_file: str | None = None
    key_file: str | None = None

    def __post_init__(self) -> None:
        # A bad URL may hold a password, so it is not repeated.
        if "@" in self.url:
            raise ValueError(
                "the broker's URL must not hold a user or password; "
                f"give a username, and a password file or {PASSWORD_VARIABLE}"
            )
        try:
            url = urlsplit(self.url)
            valid = url.scheme in _PORTS and self.host.encode("idna") and url.port != 0
            valid = valid and url.path in ("", "/") and not url.query and not url.fragment
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("the broker's URL must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
        if not self.prefix.isprintable() or set(self.prefix) & set("+#") or self.prefix[-1:] in ("", "/"):
            raise ValueError(f"the prefix {self.prefix!r} must be a topic with no +, # or closing /")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        url = urlsplit(self.url)
        return url.port or _PORTS[url.scheme]

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def topics(self) -> Topics:
        return Topics(self.prefix)

    def client(self, identifier: str | None = None, **options: Any) -> aiomqtt.Client:
        """A new aiomqtt client, good for one connection. `options` (will, clean_session, ...) are its own."""
        return _Client(
            self.host,
            self.port,
            identifier=identifier,
            username=self.username,
            password=self._password(),
            tls_context=self._tls_context(),
            protocol=aiomqtt.ProtocolVersion.V311,
            socket_options=[_NO_DELAY],
            **{"keepalive": KEEPALIVE, **options},
        )

    def paho_client(self, identifier: str = "", **options: Any) -> paho.Client:
        """A bare paho client that knows the address: `reconnect()` connects it (and blocks meanwhile)."""
        client = paho.Client(CallbackAPIVersion.VERSION2, identifier, protocol=paho.MQTTv311, **options)
        client.username_pw_set(self.username, self._password())
        if context := self._tls_context():
            client.tls_set_context(context)
        client.on_socket_open = lambda _client, _userdata, sock: _no_delay(sock)
        client.connect_async(self.host, self.port, KEEPALIVE)
        return client

    def check_credentials(self) -> None:
        """Each connection reads the password and certificates anew. This shows a fault in them now."""
        self._password()
        self._tls_context()

    def _password(self) -> str | None:
        if self.password_file and not self.username:
            raise CredentialError(f"{self.password_file}: a password file needs a username; give one")
        return read_password(self.password_file, PASSWORD_VARIABLE) if self.username else None

    def _tls_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            if file := self.ca_file or self.cert_file or self.key_file:
                raise CredentialError(f"{file}: unused, as {self.url} is not encrypted; write mqtts://")
            return None
        # Not create_default_context, which from Python 3.13 rejects the usual home-made authority.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca_file:
                context.load_verify_locations(self.ca_file)
            else:
                context.load_default_certs()
        except OSError as error:
            raise CredentialError(
                f"{self.ca_file}: not a readable PEM certificate ({error.strerror})"
            ) from None
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password=self._refuse_passphrase)
            except OSError as error:
                files = ", ".join(filter(None, (self.cert_file, self.key_file)))
                raise CredentialError(
                    f"{files}: not a PEM certificate with its key ({error.strerror})"
                ) from None
        elif self.key_file:
            raise CredentialError(f"{self.key_file}: a key needs its client certificate; give that too")
        return context

    def _refuse_passphrase(self) -> NoReturn:
        raise CredentialError(
            f"{self.key_file or self.cert_file}: the key has a passphrase; save it without one"
        )


def read_password(file: str | None, variable: str) -> str | None:
    """The line in `file` or, with no file, the environment's `variable`."""
    if file is None:
        return os.environ.get(variable) or None
    try:
        password = Path(file).read_text(encoding="utf-8-sig").strip("\r\n")
    except OSError as error:
        raise CredentialError(f"{file}: cannot read the password: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CredentialError(f"{file}: the password file is not UTF-8 text; save it as that") from None
    if not password or "\n" in password:
        raise CredentialError(f"{file}: the file must hold the password alone, on one line")
    return password


def _no_delay(sock: Any) -> None:
    """Send small packets at once: Nagle's algorithm would hold an acknowledgement back for 40 ms."""
    sock.setsockopt(*_NO_DELAY)


_OPTIONS = {
    "url": ("--broker", "URL", f"mqtt://HOST:PORT or mqtts://HOST:PORT.  [default: {DEFAULT_URL}]"),
    "prefix": ("--prefix", "TOPIC", f"The first part of every topic.  [default: {DEFAULT_PREFIX}]"),
    "username": ("--username", "NAME", "The user at the broker."),
    "password_file": ("--password-file", "FILE", f"Holds that user's password; or set {PASSWORD_VARIABLE}."),
    "ca_file": ("--ca-file", "FILE", "The authority that signed the broker's certificate."),
    "cert_file": ("--cert-file", "FILE", "A client certificate."),
    "key_file": ("--key-file", "FILE", "The client certificate's key."),
}


def broker_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add --broker and its fellows to a click command, which receives them as `broker: Broker`."""

    @functools.wraps(command)
    def with_broker(*args: Any, **options: Any) -> T:
        for field in _OPTIONS:
            del options[f"broker_{field}"]
        try:
            broker = Broker(**given_broker_options())
        except ValueError as error:
            raise InputError(str(error)) from None
        return command(*args, broker=broker, **options)

    for field, (flag, metavar, text) in reversed(_OPTIONS.items()):
        click.option(flag, f"broker_{field}", metavar=metavar, help=text)(with_broker)
    return with_broker


def given_broker_options() -> dict[str, str]:
    """The fields of `Broker` that this command line sets, to lay over those of a config."""
    options = click.get_current_context().params
    return {field: value for field in _OPTIONS if (value := options[f"broker_{field}"]) is not None}


async def reconnecting(
    broker: Broker, session: Callable[[], Awaitable[T]], on_failure: Callable[[str], None] | None = None
) -> T:
    """Run `session`, which makes its own connection, until it returns; an `MqttError` starts it again.

    Every failure is named to `on_failure`. The log gets it once, until the cause changes.
    """
    broker.check_credentials()  # later, a file that cannot be read may only be in the midst of its renewal
    delay, logged = FIRST_RETRY, ""
    while True:
        started = time.monotonic()
        try:
            return await session()
        except* (aiomqtt.MqttError, CredentialError) as errors:
            failure = name_failure(broker, errors)
        if time.monotonic() - started > 2 * KEEPALIVE:  # longer than any attempt that fails
            delay, logged = FIRST_RETRY, ""
        elif _LOST in failure and _LOST not in logged:  # not a connection that is dropped over and over
            delay = FIRST_RETRY
        if failure != logged:
            log.warning("%s; trying again", failure)
            logged = failure
        if on_failure:
            on_failure(failure)
        # Jitter keeps a fleet from returning in step.
        await asyncio.sleep(delay * random.uniform(0.5, 1))
        delay = min(2 * delay, LAST_RETRY)


_LOST = "the connection was lost"


def name_failure(broker: Broker, error: BaseException) -> str:
    """One line that says why a connection failed, and what to check."""
    reasons = filter(None, (_reason(broker, cause) for cause in _causes(error)))
    return f"{broker.url}: {next(reasons, _LOST)}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    # aiomqtt raises `from None`, which leaves the socket's own error only in __context__.
    while error is not None:
        yield error
        cause = error.__cause__ or error.__context__
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else cause


def _reason(broker: Broker, error: BaseException) -> str | None:
    match error:
        case CredentialError():
            return str(error)
        # paho gives MQTT 3.1.1's refusals their MQTT 5 numbers. mosquitto answers a wrong password with 135.
        case MqttConnectError() if error.rc in (134, 135):
            if broker.username:
                return f"wrong password, or the user {broker.username!r} is not authorised"
            return "not authorised; give a username and password"
        case MqttConnectError():
            return f"the broker turned the connection down ({error.rc})"
        case ssl.SSLCertVerificationError():
            return (
                f"bad certificate from the broker ({error.verify_message}); check the CA file and host name"
            )
        case ssl.SSLError() if any(word in str(error) for word in ("CERTIFICATE", "UNKNOWN_CA")):
            return "the client certificate is missing, or is a bad certificate to the broker"
        case ssl.SSLError() if "handshake" in str(error.strerror).lower() or "VERSION" in str(error):
            return "the TLS handshake failed; check that this port serves TLS"
        case ConnectionRefusedError():
            return "connection refused; check that a broker runs there"
        case socket.gaierror():
            return "unreachable, as the host name is unknown"
        case TimeoutError():
            return "no answer; the broker is unreachable or overloaded"
        case ConnectionError() | ssl.SSLError():
            if broker.tls:
                return f"{_LOST}; check that this port serves TLS, and the client certificate"
            return f"{_LOST}; if this lasts, check whether the port wants mqtts://"
        case PermissionError():
            return f"not allowed: {error}"
        case OSError():
            return f"unreachable ({error.strerror})"
    return None
