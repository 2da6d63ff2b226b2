"""Times the dashboard in Chromium: python -m benchmarks.speed scaling-dashboard

Made-up messages stand in for the agents: each unit sends 25 signals every 2 s, and one in ten has an alarm.
"""

import random
import statistics
import tempfile
import threading
import time

import psutil

from agent.dashboard.trend import POINTS
from tests.console.messages import alarm, claim, diagnosis, retain, status, wire
from tests.support import Commands, Mosquitto, Subscriber

INTERVAL = 2.0  # seconds between a unit's diagnoses
ALARMS = 20  # timed, from publishing to the frame that shows each

WHEN_SHOWN = """name => { window.shown = new Promise(resolve => new MutationObserver((_, observer) => {
    if (!document.getElementById("alarms").textContent.includes(name)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
}).observe(document.getElementById("alarms"), {childList: true})); }"""


def reading(unit):
    return diagnosis(unit, signals={f"temperature_{n}": round(random.gauss(680, 2), 2) for n in range(25)})


def stream(client, units, stop):
    while True:
        retain(client, status(units=len(units)))
        for part in range(10):
            due = time.monotonic() + INTERVAL / 10
            for unit in units[part::10]:
                client.publish(*wire(reading(unit)), qos=0, retain=True, wait=False)
            if stop.wait(due - time.monotonic()):
                return


def alarm_delay(page, client, unit):
    time.sleep(random.uniform(0, 0.5))
    page.evaluate(WHEN_SHOWN, "rupture")
    sent = time.time()
    retain(client, alarm(unit, "rupture", severity="critical"))
    delay = page.evaluate("window.shown") / 1000 - sent
    retain(client, alarm(unit, "rupture", state="normal"))
    page.locator(".alarm.critical").wait_for(state="detached")
    return delay


def measure(browser, size):
    """Seconds to load, median ms from an alarm to its frame, % of a core, MiB, and ms for /metrics."""
    units = [f"u{n}" for n in range(size)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder) as mosquitto,
        Commands(folder) as fcwatch,
        Subscriber(mosquitto.broker) as client,
        browser.new_context(viewport={"width": 1400, "height": 900}) as context,
    ):
        retain(client, status(), claim(*units), *map(alarm, units[::10]))
        server = fcwatch.spawn("dashboard", "--broker", mosquitto.url, "--port", 0)
        url, process = server.wait_for(r"Dashboard at (\S+)\n")[1], psutil.Process(server.pid)
        for _ in range(POINTS):  # fill every trend, so that memory is at its ceiling
            for unit in units:
                client.publish(*wire(reading(unit)), qos=0, wait=False)
            retain(client, status())
            while process.cpu_percent(0.03) > 20:
                pass
        stop = threading.Event()
        threading.Thread(target=stream, args=(client, units, stop), daemon=True).start()
        page = context.new_page()
        started = time.monotonic()
        page.goto(url)
        page.wait_for_function(f"() => document.getElementById('units').children.length == {size}")
        load = time.monotonic() - started
        process.cpu_percent()
        delays = [alarm_delay(page, client, random.choice(units)) for _ in range(ALARMS)]
        cpu, memory = process.cpu_percent(), process.memory_info().rss / 2**20
        started = time.monotonic()
        context.request.get(f"{url}metrics")
        scrape = time.monotonic() - started
        stop.set()
    return load, 1000 * statistics.median(delays), cpu, memory, 1000 * scrape
