"""`fcwatch demo`, on its own broker and on the user's."""

import os
import signal
import urllib.request

import psutil
import pytest


@pytest.fixture
def start_demo(fcwatch, tmp_path):
    (tmp_path / "temporary").mkdir()
    return lambda *options: fcwatch.spawn("demo", *options, env={"TMPDIR": str(tmp_path / "temporary")})


def assert_cleans_up(demo, tmp_path, interrupt):
    children = psutil.Process(demo.pid).children(recursive=True)
    interrupt()
    assert demo.wait(60) == 0, demo.err
    assert children
    assert not [child for child in children if child.is_running()]
    assert not list((tmp_path / "temporary").iterdir())
    assert "Traceback" not in demo.err


def test_demo_closes_the_loop_serves_the_dashboard_and_cleans_up_on_ctrl_c(start_demo, tmp_path):
    demo = start_demo()
    demo.wait_for(r"Broker at mqtt://127\.0\.0\.1:")
    address = demo.wait_for(r"Dashboard at (http://127\.0\.0\.1:\d+/)")[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as page:
        assert page.status == 200
    demo.wait_for("adjust_water_to_carbon_ratio")
    demo.wait_for("Water flow set to")
    assert_cleans_up(demo, tmp_path, lambda: os.killpg(demo.pid, signal.SIGINT))


def test_demo_on_a_users_broker_leaves_nothing_retained_after_sigterm(
    start_demo, mosquitto, subscribe, tmp_path
):
    demo = start_demo("--broker", mosquitto.url)
    subscribe("fcwatch/+/+/diagnosis").wait_for()
    assert_cleans_up(demo, tmp_path, demo.terminate)
    later = subscribe("#")
    later.publish("mark", "")
    assert later.wait_for().topic == "mark"
