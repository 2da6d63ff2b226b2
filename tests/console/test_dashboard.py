import base64
import http.client
import json
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from agent.dashboard.trend import POINTS, Trend
from tests.console.messages import alarm, diagnosis, retain, status
from tests.support import wait_until

ACKNOWLEDGE = json.dumps({"unit": "sofc/a1", "request": "acknowledge"})
JSON = {"Content-Type": "application/json"}


def fetch(server, path, headers=None, body=None):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    try:
        connection.request("POST" if body else "GET", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"ann:{password}".encode()).decode()}


def metrics(server):
    families = text_string_to_metric_families(fetch(server, "/metrics")[1])
    return {(s.name, s.labels.get("unit")): s.value for family in families for s in family.samples}


def test_other_hosts_origins_and_bad_requests_are_refused(dashboard, subscribe):
    heard, server = subscribe("#"), dashboard()
    assert server.url.startswith("http://127.0.0.1:")
    assert fetch(server, "/")[0] == fetch(server, "/", {"Host": "localhost:9000"})[0] == 200
    for path in ("/", "/state", "/metrics", "/page/main.js"):
        assert fetch(server, path, {"Host": "elsewhere.example"})[0] == 403
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        assert fetch(server, "/operate", {**JSON, "Origin": origin}, ACKNOWLEDGE)[0] == 403
    assert fetch(server, "/operate", {"Content-Type": "text/plain"}, ACKNOWLEDGE)[0] == 415
    assert fetch(server, "/operate", JSON, ACKNOWLEDGE.replace("acknowledge", "forget"))[0] == 400
    assert "does not name one unit" in fetch(server, "/operate", JSON, ACKNOWLEDGE.replace("a1", "#"))[1]
    assert fetch(server, "/state?since=x")[0] == 400
    heard.publish("last", "word")
    assert heard.wait_for().topic == "last"
    assert (server.stop(), server.err) == (0, "")


@pytest.mark.parametrize(
    "options", [["--bind", "0.0.0.0"], ["--bind", ""], ["--allow-host", "plant.example"]]
)
def test_beyond_loopback_needs_a_password(fcwatch, mosquitto, options):
    assert "give a password" in fcwatch.run("dashboard", "--broker", mosquitto.url, *options, code=2).stderr


def test_password_guards_every_path_and_guessing_is_stopped(dashboard):
    server = dashboard("--allow-host", "Plant.example", env={"FCWATCH_DASHBOARD_PASSWORD": "sésame"})
    for path in ("/", "/state", "/trend", "/metrics", "/page/main.js"):
        assert fetch(server, path)[0] == 401
        assert fetch(server, path, {**login("sésame"), "Host": "plant.example"})[0] == 200
    assert fetch(server, "/operate", JSON, ACKNOWLEDGE)[0] == 401
    assert {fetch(server, "/", login(guess))[0] for guess in range(25)} == {401, 429}


def test_metrics_give_counters_alarms_and_lost_contact(dashboard, mosquitto, subscribe):
    odd = 'a"1\\'
    retain(subscribe(), status(samples=41), alarm(odd), alarm("well", state="normal"))
    server = dashboard()
    wait_until(lambda: metrics(server)["fcwatch_broker_up", None])
    values = metrics(server)
    assert (values["fcwatch_agent_up", None], values["fcwatch_agent_samples_total", None]) == (1, 41)
    assert (values["fcwatch_alarm_active", odd], values["fcwatch_alarm_active", "well"]) == (1, 0)
    mosquitto.stop()
    wait_until(lambda: not metrics(server)["fcwatch_agent_up", None])
    assert metrics(server)["fcwatch_alarm_active", odd] == 1


def test_trend_keeps_the_latest_readings_and_restarts_with_the_clock():
    trend = Trend()
    for time in range(1000):
        trend.add(diagnosis(time=time, signals={"a": time, "b": -time}))
    kept = list(range(1000 - POINTS, 1000))
    assert trend.series() == {"times": kept, "signals": [("a", kept), ("b", [-time for time in kept])]}
    trend.add(diagnosis(time=5, signals={"a": 1, "b": 2}))
    assert trend.series()["times"] == [5]
