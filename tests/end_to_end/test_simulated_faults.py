"""Simulated plants, streamed through mosquitto to the agent with its shipped models."""

import json
import re
import shutil
import subprocess

from fcwatch.profile_file import load_profile
from tests.support.plugin import require

SEED = 7_000_001  # far from any that training uses
WATER, SHUT_DOWN = "adjust_water_to_carbon_ratio", "shut_down"
# unit: (plant, options, the alarm's action)
RUNS = {
    "compressor_friction": ("pemfc", "--duration 90 --fault compressor_friction@50", "reduce_load"),
    "motor_overheating": ("pemfc", "--duration 90 --fault motor_overheating@50", "reduce_load"),
    "flooding": ("pemfc", "--duration 90 --fault flooding@50", "increase_air_flow"),
    "air_leak": ("pemfc", "--duration 90 --fault air_leak@50", "reduce_load"),
    "carbon_deposition": ("sofc", "--duration 4000 --ratio 2.3 --fault carbon_deposition@1000", WATER),
    "heat_exchanger_rupture": ("sofc", "--duration 1500 --fault heat_exchanger_rupture@1000", SHUT_DOWN),
    "healthy-pemfc": ("pemfc", "--duration 300", None),
    "healthy-sofc": ("sofc", "--duration 5000", None),
    "start-up": ("sofc", "--duration 14000 --cold", None),
}


def test_each_fault_raises_its_own_alarm_and_healthy_runs_none(fcwatch, mosquitto, subscribe, start_agent):
    start_agent()
    program = require(shutil.which("mosquitto_sub"), "mosquitto_sub is not installed")
    marks = subscribe()
    marks.publish("mark", "subscribed", retain=True)
    listen = [program, "-h", "127.0.0.1", "-p", str(mosquitto.port), "-q", "1", "-W", "300"]
    with subprocess.Popen(
        [*listen, "-t", "fcwatch/+/+/alarms/+", "-t", "mark"], stdout=subprocess.PIPE
    ) as reader:
        try:
            assert reader.stdout.readline() == b"subscribed\n"
            for seed, (unit, (plant, options, _)) in enumerate(RUNS.items(), SEED):
                common = ["--broker", mosquitto.url, "--unit", unit, "--seed", seed, "--speed", "max"]
                assert "took in all" in fcwatch.run("simulate", plant, *common, *options.split()).stderr
            marks.publish("mark", "null")
            alarms = list(iter(lambda: json.loads(reader.stdout.readline()), None))
        finally:
            reader.terminate()

    expected = {(unit, unit, action) for unit, (_, _, action) in RUNS.items() if action}
    assert {(alarm["unit"], alarm["alarm"], alarm["action"]["type"]) for alarm in alarms} == expected
    assert all(alarm["active"] and alarm["source"] == "simulated" for alarm in alarms)


def test_actuation_stops_the_carbon_and_shuts_a_ruptured_plant_down(
    fcwatch, mosquitto, subscribe, start_agent
):
    permitted = {"closed": [WATER, SHUT_DOWN], "open": []}
    start_agent(units={f"sofc/{u}": {"simulated": True, "actuate": kinds} for u, kinds in permitted.items()})
    heard = subscribe("fcwatch/sofc/+/commands", "fcwatch/sofc/+/telemetry", "fcwatch/sofc/+/alarms/+")
    scenario = (
        "--duration 12000 --ratio 2.1 --fault carbon_deposition@500:0.3 --fault heat_exchanger_rupture@9000"
    )
    common = ["--broker", mosquitto.url, "--seed", SEED, "--speed", 3000, *scenario.split()]
    plants = {unit: fcwatch.spawn("simulate", "sofc", "--unit", unit, *common) for unit in permitted}

    carbon, last = {}, {}
    for unit, plant in plants.items():
        assert plant.wait(180) == 0, plant.err
        carbon[unit] = [float(grams) for grams in re.findall(r"([\d.]+) g of carbon", plant.err)]
        topic = f"fcwatch/sofc/{unit}/telemetry"
        heard.wait_for(lambda message, topic=topic: message.topic == topic and b'"end"' in message.payload)
        last[unit] = [message for message in heard.messages if message.topic == topic][-2].json[-1]
        for alarm in ("carbon_deposition", "heat_exchanger_rupture"):
            assert any(message.topic == f"fcwatch/sofc/{unit}/alarms/{alarm}" for message in heard.messages)

    commands = [message.json for message in heard.messages if message.topic.endswith("/commands")]
    assert {command["unit"] for command in commands} == {"closed"}
    assert (commands[0]["action"]["type"], commands[-1]["action"]["type"]) == (WATER, SHUT_DOWN)
    # The log gives the carbon at each command and at the end.
    at_first_command = carbon["closed"][0]
    assert carbon["open"][-1] - at_first_command > 0.3
    assert carbon["closed"][-1] - at_first_command < 0.1 * (carbon["open"][-1] - at_first_command)
    running = load_profile("sofc").running
    assert all(last["closed"][signal] < least < last["open"][signal] for signal, least in running.items())
