"""The dashboard in a real browser."""

import pytest
from playwright.sync_api import expect

from fcwatch.messages import Action, Evidence
from tests.console.messages import alarm, claim, diagnosis, retain, status, wire
from tests.support.browser import chromium, find_chromium
from tests.support.plugin import require

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def browser():
    require(find_chromium(), "chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def test_markup_shows_as_text_and_nothing_comes_from_elsewhere(page, dashboard, subscribe):
    evidence = (Evidence(MARKUP, 1, 2, MARKUP),)
    retain(
        subscribe(),
        status(problems=(MARKUP,)),
        diagnosis(MARKUP, signals={MARKUP: 1.0, "__proto__": None}),
        alarm(MARKUP, MARKUP, evidence=evidence, action=Action(MARKUP, MARKUP)),
    )
    requested, url = [], dashboard().url
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    for part in (".unit b", ".alarm h3", ".alarm li", ".action", "#trends", "#trends-title", ".problem"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert all(address.startswith(url) for address in requested)


def test_200_units_on_a_phone_with_only_alarms_and_status(page, dashboard, subscribe):
    agent = subscribe()
    alarms = [alarm("u150", severity="minor"), alarm("u199", severity="critical")]
    retain(agent, status(), claim(*(f"u{n}" for n in range(200))), *alarms)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(dashboard().url)
    expect(page.locator(".unit")).to_have_count(200)
    assert page.locator(".unit b").all_text_contents()[:4] == ["sofc/u199", "sofc/u150", "sofc/u0", "sofc/u1"]
    expect(page.locator("#trends-note")).to_contain_text("No readings")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("searchbox").fill("u150")
    expect(page.locator(".unit")).to_have_count(1)
    expect(page.locator("#no-alarms")).to_have_text("The search hides 1 alarm.")
    agent.publish(wire(alarms[0])[0], b"", retain=True)
    expect(page.locator(".unit")).to_have_count(0)


def test_each_lost_link_is_shown_and_the_alarm_stays(page, dashboard, mosquitto, subscribe):
    agent, server, banner = subscribe(), dashboard(), page.locator("#contact")
    retain(agent, status(), alarm())
    page.goto(server.url)
    expect(page.locator(".alarm")).to_have_count(1)
    retain(agent, status())
    expect(banner).to_be_empty()
    retain(agent, status("offline"))
    expect(banner).to_contain_text("NO CONTACT with agent gateway")
    mosquitto.stop()
    expect(banner).to_contain_text("NO CONTACT with the broker")
    server.stop()
    expect(banner).to_contain_text("NO CONTACT with the dashboard")
    expect(page.locator(".alarm")).to_contain_text("no contact: last known")


def test_real_agents_alarm_appears_and_the_buttons_reach_it(page, fcwatch, dashboard, mosquitto, subscribe):
    heard, broker = subscribe("fcwatch/#"), ("--broker", mosquitto.url)
    agent = fcwatch.spawn("run", "--model", "pemfc", "--state-dir", "state", *broker)
    page.goto(dashboard().url)
    heard.wait_for(lambda message: message.topic.endswith("/status") and message.json["status"] == "online")
    expect(page.locator("#no-alarms")).to_have_text("None.")

    def change(name):
        return heard.wait_for(lambda m: m.topic.endswith("/air_leak") and m.json["change"] == name).json

    fault = ("--fault", "air_leak@40:0.25", "--duration", 100, "--speed", "max", "--seed", 5)
    fcwatch.run("simulate", "pemfc", "--unit", "a1", *fault, *broker)
    card = page.locator(".alarm", has_text="air leak")
    expect(card).to_contain_text("Reduce the load")
    expect(page.locator(".trend", has_text="stack voltage")).to_contain_text(" V")

    card.get_by_role("button", name="Acknowledge").click()
    assert change("acknowledged")["operator"] == "dashboard"
    expect(card.locator(".state")).to_have_text("Acknowledged")
    card.get_by_role("button", name="Shelve").click()
    page.get_by_role("dialog").get_by_role("button", name="Shelve").click()
    assert change("shelved")["state"] == "shelved"
    card.get_by_role("button", name="Unshelve").click()
    expect(card.locator(".state")).to_have_text("Unacknowledged")

    patient = (*broker, "--timeout", 60)
    assert "still present" in fcwatch.run("reset", "pemfc/a1", "air_leak", *patient, code=1).stderr
    assert "acknowledged" in fcwatch.run("ack", "pemfc/a1", *patient).stdout
    agent.kill()
    expect(page.locator("#contact")).to_contain_text("1 unit may be unwatched")
    fcwatch.spawn("run", "--model", "pemfc", "--state-dir", "state", *broker)
    expect(page.locator("#contact")).to_be_empty()
    fcwatch.run("forget", "pemfc/a1", *patient)
    expect(page.locator(".unit, .alarm")).to_have_count(0)


def test_refused_reset_is_shown(page, dashboard, subscribe):
    agent = subscribe("fcwatch/sofc/a1/operator")
    latched = alarm(state="latched", action=Action("shut_down", "Shut down."))
    retain(agent, status(), latched)
    page.goto(dashboard().url)
    page.get_by_role("button", name="Reset").click()
    message = agent.wait_for()
    assert (message.json["request"], message.json["occurrence"]) == ("reset", latched.occurrence)
    agent.publish(f"{message.topic}/reply", {"id": message.json["id"], "accepted": False, "reason": MARKUP})
    expect(page.locator("#answer")).to_have_text(f"Not reset: {MARKUP}")
