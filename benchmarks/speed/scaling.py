"""Each command and payload shape at a usual size and at ten times that. Nothing may grow faster."""

import time

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from agent.telemetry.mapped import MappedDecoder
from agent.telemetry.native import NativeDecoder
from agent.telemetry.source import TelemetrySource
from benchmarks.faults.rig import RUPTURE, Sofc
from benchmarks.speed.contenders import Agent
from benchmarks.speed.figures import Figure, medians, number
from benchmarks.speed.usage import cpu_seconds, peak_mebibytes, run_command
from fcwatch.profile import Signal
from fcwatch.profile_file import load_profile

_MOST_GROWTH = 12  # ten, and a fifth for the machine's noise


def _growth(measure, sizes, counted, repeats, units=("s of CPU", "MiB")):
    """`measure(size)` gives the costs of each job, by name. The figure is the cost that grew most."""
    rounds = [[measure(size) for size in sizes] for _ in range(repeats)]
    for job in rounds[0][0]:
        small, large = (medians(costs[job] for costs in results) for results in zip(*rounds, strict=True))
        costs = list(zip(small, large, units, strict=True))
        note = ", ".join(f"{number(before)} to {number(after)} {unit}" for before, after, unit in costs)
        growth = max(after / before for before, after, _ in costs)
        yield Figure(f"{job}, {sizes[0]:,} to {sizes[1]:,} {counted}", growth, "×", _MOST_GROWTH, note=note)


def _cost(*arguments):
    return run_command(*arguments)[1:]


def _used(process):
    return cpu_seconds(process), peak_mebibytes(process)


def _log_commands(folder, healthy, faulty, inputs):
    profile, model = folder / "plant.yaml", folder / "plant.onnx"
    profile.unlink(missing_ok=True)
    roles = ["--label", "label", *(word for name in inputs for word in ("--input", name))]
    outputs = ("--rows", folder / "rows.csv", "--report", folder / "report.html")
    return {
        "init": _cost("init", faulty, "--name", "plant", *roles, "--out", profile),
        "train, unlabelled": _cost("train", profile, healthy, "--out", model),
        "train, labelled": _cost("train", profile, faulty, "--out", model),
        "calibrate": _cost("calibrate", healthy, "--model", model, "--out", folder / "unit.onnx"),
        "diagnose": _cost("diagnose", faulty, "--model", model),
        "diagnose --rows --report": _cost("diagnose", faulty, "--model", model, *outputs),
        "evaluate": _cost("evaluate", faulty, "--model", model),
    }


def _made_up_log(path, rows, signals, faulty):
    """Signals that follow a load. A fault shifts three of them, for a third of each sixth of the log."""
    rng = np.random.default_rng([faulty, rows])
    load = rng.uniform(20, 50, rows // 100).repeat(100)
    values = load[:, None] * np.linspace(1, 3, signals - 1) + rng.normal(0, 1, (rows, signals - 1))
    fault = faulty & (np.arange(rows) * 18 // rows % 3 == 2)
    values[fault, :3] += 5
    table = pd.DataFrame(values.round(2)).add_prefix("signal_")
    labels = np.where(fault, "shift", "healthy")
    table.assign(time=np.arange(rows), load=load.round(2), label=labels).to_csv(path, index=False)
    return path


def logs(folder, repeats):
    def measure(rows, signals):
        pair = [_made_up_log(folder / f"{faulty}.csv", rows, signals, faulty) for faulty in (False, True)]
        return _log_commands(folder, *pair, ["load"])

    yield from _growth(lambda rows: measure(rows, 25), (30_000, 300_000), "rows", repeats)
    yield from _growth(lambda signals: measure(30_000, signals), (25, 250), "signals", repeats)


def _publishers(folder, rows):
    log = folder / "simulated.csv"
    with Agent(folder, 0, broker_config="", models=["sofc"]) as agent:
        fastest = ("--broker", agent.mosquitto.url, "--speed", "max")
        return {
            "simulate pemfc --out": _cost("simulate", "pemfc", "--duration", rows / 10, "--out", log),
            "simulate sofc --out": _cost("simulate", "sofc", "--duration", rows, "--out", log),
            "simulate sofc --speed max": _cost("simulate", "sofc", "--duration", rows, *fastest),
            "replay --speed max": _cost("replay", log, "--model", "sofc", *fastest),
            "run, fed by those two": _used(agent.process),
        }


def _operators(folder, count):
    """Every unit has raised a latching alarm, and the first has been mended."""
    with Agent(folder, 0, models=["sofc"]) as agent:
        rig, broker = agent.rig, ("--broker", agent.mosquitto.url)
        units = [Sofc(f"u{number}") for number in range(count)]
        for unit in units:
            rig.feed(unit, 150)
            rig.feed(unit, 60, ruptured=True)
        rig.feed(units[0], 900)
        rig.settle()
        watch = rig.commands.spawn("watch", *broker)
        watch.wait_for(rf"sofc/u{count - 1} ")
        costs = {
            "run": _used(agent.process),
            "watch": _used(watch),
            "ack": _cost("ack", "sofc/u0", *broker),
            "reset": _cost("reset", "sofc/u0", RUPTURE, *broker),
            "shelve": _cost("shelve", "sofc/u0", *broker),
            "forget": _cost("forget", "sofc/u0", *broker),
            "history": _cost("history", rig.config),
        }
    with Agent(folder, count) as agent:
        costs["run, until online, a model file each"] = _used(agent.process)
        costs["check, a model file each"] = _cost("check", agent.rig.config)
    return costs


def fleet(folder, repeats):
    yield from _growth(lambda rows: _publishers(folder, rows), (10_000, 100_000), "rows", repeats)
    yield from _growth(lambda count: _operators(folder, count), (100, 1000), "units", repeats)


def dashboard(_folder, repeats):
    from benchmarks.dashboard import measure  # only this row needs a browser
    from tests.support.browser import chromium

    units = ("s to load", "ms from alarm to page", "% of a core", "MiB", "ms for /metrics")
    with chromium() as browser:
        yield from _growth(
            lambda size: {"dashboard": measure(browser, size)}, (200, 2000), "units", repeats, units
        )


_SHAPES = {
    "native": lambda time, values: [{"time": time, **values}],
    "flat": lambda time, values: [{"time": time, **values}],
    "telegraf": lambda time, values: [{"timestamp": time, "fields": values}],
    "neuron": lambda time, values: [{"timestamp": 1000 * time, "values": values, "errors": {}}],
    "neuron-tags": lambda time, values: [
        {"timestamp": 1000 * time, "tags": [{"name": tag, "value": value} for tag, value in values.items()]}
    ],
    "kepware": lambda time, values: [
        {"values": [{"id": tag, "v": value, "q": True, "t": 1000 * time} for tag, value in values.items()]}
    ],
    "value": lambda _time, values: list(values.values()),
}


def _decoding(shape, units, signals, seconds=4):
    """CPU ms to turn each unit's messages of one second into its sample, with a flush every 20 ms."""
    profile = replace(load_profile("sofc"), signals={f"signal_{n}": Signal() for n in range(signals)})
    values = dict.fromkeys(profile.signals, 123.456)
    topic = "site/{unit}/{tag}" if shape == "value" else "site/{unit}"
    native = NativeDecoder(profile)
    mapped = shape != "native" and MappedDecoder(
        TelemetrySource(topic_pattern=topic, plant="sofc", shape=shape), profile
    )
    messages = [
        (topic.format(unit=unit, tag=tag), msgspec.json.encode(payload), now + unit / units)
        for now in range(1_700_000_000, 1_700_000_000 + seconds)
        for unit in range(units)
        for tag, payload in zip(values, _SHAPES[shape](now, values), strict=False)
    ]
    began, samples, flushed = time.process_time(), 0, 0.0
    for topic, payload, now in messages:
        samples += len(mapped.decode(topic, payload, now) if mapped else native.decode(payload, now)[0])
        if mapped and now - flushed > 0.02:
            samples, flushed = samples + len(mapped.flush(now)), now
    if samples != units * seconds:
        raise RuntimeError(f"{shape}: {samples} samples were decoded, not {units * seconds}")
    return (1000 * (time.process_time() - began) / seconds,)


def shapes(_folder, repeats):
    def measure(units, signals):
        return {f"Decoding {shape}": _decoding(shape, units, signals) for shape in _SHAPES}

    unit = ("ms of CPU a second",)
    yield from _growth(lambda units: measure(units, 25), (100, 1000), "units", repeats, unit)
    yield from _growth(lambda signals: measure(100, signals), (25, 250), "signals", repeats, unit)
