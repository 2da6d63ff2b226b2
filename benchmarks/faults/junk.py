"""Mixes bad payloads into a good stream, on its own topic and on others."""

import random

import msgspec
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from benchmarks.faults.rig import RUPTURE, Sofc

CONFIG = {"no_data_after": 3600, "limits": {"units": 50}}
START = 1_772_352_000.0
_SAME = ("alarm", "change", "state", "time", "confidence", "evidence", "action")


def junk(rig, count, seed=0):
    chance = random.Random(seed)
    rig.start()
    clean, mixed, wild = (Sofc(name, START) for name in ("clean", "mixed", "wild"))
    good = msgspec.json.encode(Sofc("model", START).samples(1)[0])
    values, names = _generated(min(count // 10, 2_000))
    plan = [False] * 20 + [True] * 10 + [False] * 90 + [True] * 10  # ten samples each
    for turn, ruptured in enumerate(plan):
        rig.feed(clean, 10, ruptured=ruptured, wait=False)
        rig.feed(mixed, 10, ruptured=ruptured, wait=False)
        for _ in range(turn * count // len(plan), (turn + 1) * count // len(plan)):
            topic = chance.choice([mixed.topic] * 6 + _other_topics(chance.choice(names)))
            rig.client.publish(topic, _bad_payload(chance, good, values), wait=False)
        extremes = [0, 5e-324, 1e38, -1e300, 1.7e308, None]
        wild_samples = [
            {
                name: value if name == "time" else chance.choice([value, *extremes])
                for name, value in sample.items()
            }
            for sample in wild.samples(10)
        ]
        rig.client.publish(wild.topic, wild_samples if turn % 2 else wild_samples[0], wait=False)
        if count > 10_000 or turn % 20 == 0:
            rig.settle()  # or the broker's queue would overflow, and drop good samples too
    status = rig.settle()

    clean_alarms, mixed_alarms = (
        [{key: alarm[key] for key in _SAME} for alarm in rig.heard(f"/{unit.name}/alarms/")]
        for unit in (clean, mixed)
    )
    assert [alarm["change"] for alarm in clean_alarms if alarm["alarm"] == RUPTURE] == [
        "raised",
        "cleared",
        "raised",
    ]
    assert mixed_alarms == clean_alarms, "bad payloads changed the alarms"
    assert status["rejected"] > count // 2, status
    assert len(rig.agent.err) < 20_000, "the log is not rate-limited"
    return {
        "bad payloads": count,
        "counted as rejected": status["rejected"],
        "alarm changes, all the same": len(clean_alarms),
    }


def _generated(count):
    """JSON values of every type but a number, and names for topic levels."""
    leaves = st.none() | st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    nested = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6
    )
    wrong = (
        st.lists(nested, max_size=3)
        | st.dictionaries(st.text(), nested, max_size=3)
        | st.text("xyz°<", min_size=1)
    )
    name = st.text(
        st.characters(categories=["L", "N", "P", "S", "Zs"], exclude_characters="/+#"), max_size=200
    )
    values, names = [], []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(wrong, name)
    def collect(value, level):
        values.append(msgspec.json.encode(value))
        names.append(level)

    collect()
    return values, names


def _other_topics(name):
    return [
        f"fcwatch/sofc/x{name}/telemetry",
        f"fcwatch/x{name}/a1/telemetry",
        "fcwatch///telemetry",
        "fcwatch/sofc/mixed/operator",
        "fcwatch/sofc/mixed/commands/reply",
        f"fcwatch/agents/x{name}/units",
    ]


def _bad_payload(chance, good, values):
    value = chance.choice(values)
    if chance.random() < 0.001:
        return chance.choice([b" " * 2**20 + good, b"[" + b"{}," * 20_000 + b"{}]", b'{"x":' * 100_000])
    depth = chance.choice([40, 2_000])
    not_a_number = chance.choice([b"NaN", b"Infinity", b"-Infinity", b"1e999", b"null", b"9" * 400])
    return chance.choice(
        [
            good[: chance.randrange(len(good))],
            good[chance.randrange(1, len(good)) :],
            chance.randbytes(chance.randrange(200)),
            value,
            b'{"time":%s,"stack_voltage":20}' % value,
            b'{"time":%f,"stack_voltage":%s}' % (START, value),
            b'{"source":%s,"run":%s,"end":true}' % (value, value),
            b'{"time":%s,"stack_voltage":%s}' % (not_a_number, not_a_number),
            b"[" * depth + b"]" * depth,
            b'{"x":' * depth + b"1" + b"}" * depth,
        ]
    )
