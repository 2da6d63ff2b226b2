import asyncio
import socket
import subprocess

import aiomqtt
import msgspec
import pytest

from fcwatch.broker import Broker, name_failure, reconnecting
from fcwatch.errors import InputError
from tests.support import free_port


def failure(broker, **options):
    """Why a connection fails; None if it works."""

    async def connect():
        try:
            async with broker.client(**options):
                return None
        except aiomqtt.MqttError as error:
            return name_failure(broker, error)

    return asyncio.run(connect())


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("broker", "client"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(
    "url",
    [
        "host:1883",
        "http://host",
        "mqtt://",
        "mqtt://host:0",
        "mqtt://a..b",
        "mqtt://me:hunter2@host",
        "mqtt://me:hunter2",
    ],
)
def test_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(msgspec.ValidationError, match="URL must") as refusal:
        msgspec.convert({"url": url}, Broker)
    assert "hunter2" not in str(refusal.value)


def test_each_scheme_has_its_port():
    assert [Broker(url=url).port for url in ("mqtt://a", "mqtts://a", "mqtts://[::1]:7")] == [1883, 8883, 7]


def test_certificate_with_a_plain_url_is_refused():
    with pytest.raises(InputError, match="mqtts://"):
        Broker(ca_file="ca.crt").paho_client()


def test_closed_port_is_named():
    assert "connection refused" in failure(Broker(url=f"mqtt://127.0.0.1:{free_port()}"))


def test_silent_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "no answer" in failure(Broker(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}"), timeout=0.1)


def test_password_comes_from_a_file_or_the_environment(start_mosquitto, subscribe, tmp_path, monkeypatch):
    users, file = tmp_path / "users", tmp_path / "password"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "ann", "pass wörd"], check=True)
    url = start_mosquitto(config=f"allow_anonymous false\npassword_file {users}").url
    file.write_text("pass wörd\r\n", encoding="utf-8-sig")
    from_file = Broker(url=url, username="ann", password_file=str(file))
    assert failure(from_file) is None
    assert subscribe(broker=from_file).client.socket().getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    assert "give a username" in failure(Broker(url=url))
    monkeypatch.setenv("FCWATCH_PASSWORD", "pass wörd")
    assert failure(Broker(url=url, username="ann")) is None
    monkeypatch.setenv("FCWATCH_PASSWORD", "hunter2")
    assert (
        failure(Broker(url=url, username="ann"))
        == f"{url}: wrong password, or the user 'ann' is not authorised"
    )


def test_tls_verifies_both_ways(start_mosquitto, certificates, monkeypatch):
    monkeypatch.chdir(certificates)
    port = start_mosquitto(
        config="cafile client.crt\ncertfile broker.crt\nkeyfile broker.key\nrequire_certificate true"
    ).port
    url, own = f"mqtts://127.0.0.1:{port}", {"cert_file": "client.crt", "key_file": "client.key"}
    assert failure(Broker(url=url, ca_file="broker.crt", **own)) is None
    assert "bad certificate from the broker" in failure(Broker(url=url, **own))
    assert "mismatch" in failure(Broker(url=f"mqtts://localhost:{port}", ca_file="broker.crt", **own))
    assert "client certificate" in failure(Broker(url=url, ca_file="broker.crt"))
    assert "wants mqtts://" in failure(Broker(url=f"mqtt://127.0.0.1:{port}"))
    with pytest.raises(InputError, match="with its key"):
        failure(Broker(url=url, cert_file="client.crt", key_file="broker.key"))


def test_tls_to_a_plain_port_is_named(mosquitto):
    assert "serves TLS" in failure(Broker(url=f"mqtts://127.0.0.1:{mosquitto.port}"))


def test_session_starts_again_after_a_restart(mosquitto):
    sessions, failures = [], []

    async def session():
        async with mosquitto.broker.client() as client, asyncio.TaskGroup() as tasks:
            sessions.append(client)
            if len(sessions) == 1:
                mosquitto.stop()
                tasks.create_task(anext(client.messages))
        return "done"

    def note(text):
        failures.append(text)
        if "refused" in text:
            mosquitto.start()

    assert asyncio.run(reconnecting(mosquitto.broker, session, note)) == "done"
    assert len(sessions) == 2
    assert "lost" in failures[0]
