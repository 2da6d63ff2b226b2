import json
from math import isfinite, isinf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from agent.telemetry.mapped import MappedDecoder
from agent.telemetry.native import NativeDecoder
from agent.telemetry.samples import Rejected
from agent.telemetry.source import Keys, TelemetrySource
from fcwatch.logs.layout import LogLayout
from fcwatch.profile import Profile, Signal

PROFILE = Profile(
    name="rig",
    period=0.1,
    log=LogLayout(zone="Europe/Berlin"),
    signals={"cell 1": Signal("V", column="U1", column_unit="mV"), "flow": Signal("L/min")},
)
NOW = 1772352000.0
MS = int(NOW) * 1000
native = NativeDecoder(PROFILE).decode


def mapped(shape, topic="site/{unit}", max_units=10, **settings):
    source = TelemetrySource(topic_pattern=topic, plant="rig", shape=shape, **settings)
    return MappedDecoder(source, PROFILE, max_units)


def send(decoder, *payloads, topic="site/a1", now=NOW):
    return [
        batch for payload in payloads for batch in decoder.decode(topic, json.dumps(payload).encode(), now)
    ]


def assert_rows(batches, expected):
    rows = [(row[0] - NOW, *row[1:]) for _, samples in batches for row in samples[0]]
    assert len(rows) == len(expected)
    assert_allclose(rows, expected, atol=1e-5)


def kepware(*entries):
    values = [{"id": tag, "v": value, "q": good, "t": MS + ms} for ms, tag, value, good in entries]
    return {"timestamp": MS + 9000, "values": values}


@pytest.mark.parametrize("time", [NOW, int(NOW), "2026-03-01T08:00:00Z", "2026-03-01 09:00:00"])
def test_native_sample(time):
    payload = {"flow": 2, "other": [{}], "cell 1": 0.7, "time": time, "source": "replay", "run": "r1"}
    assert native(json.dumps(payload).encode(), 0) == ([(NOW, 0.7, 2)], "replay", "r1", True, False)


def test_native_samples_without_a_time_end_at_their_arrival():
    assert native(b'[{"cell 1":1,"flow":2},{"cell 1":3,"flow":4}]', 5) == (
        [(4.9, 1, 2), (5, 3, 4)],
        "live",
        None,
        False,
        False,
    )


def test_native_end_of_run():
    assert native(b'{"source":"simulated","run":"r1","end":true}', NOW) == ([], "simulated", "r1", True, True)


@pytest.mark.parametrize(
    "bad", ["null", "NaN", "-Infinity", "nan", "1e999", "9" * 400, '"0.7"', "true", "[1]"]
)
def test_native_bad_value_costs_only_its_signal(bad):
    rows, source, *_ = native(f'{{"time":1,"cell 1":{bad},"flow":2,"source":"replay"}}'.encode(), NOW)
    assert_array_equal(rows, [(1, nan, 2)])
    assert source == "replay"


def test_native_sample_of_failed_sensors_is_still_a_sample():
    assert_array_equal(native(b'{"time":1,"cell 1":null,"flow":null}', NOW)[0], [(1, nan, nan)])


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "not JSON"),
        (b'{"flow":1', "not JSON"),
        (b'{"run":"\xff","flow":1}', "not JSON"),
        (b"7", "not a JSON object"),
        (b'{"time":1,"Flow":1}', "none of the plant's signals"),
        (b'{"time":"noon","flow":1}', "ISO 8601"),
        (b'{"time":NaN,"flow":1}', "ISO 8601"),
        (b'{"time":1772352000000,"cell 1":1}', "not in seconds"),
        (b'[{"flow":1},{"flow":1,"source":"replay"}]', "different runs or sources"),
        pytest.param(b'{"cell 1":1,"time":1,"run":"%s"}' % (b"r" * 200), "run id", id="long run"),
        pytest.param(b'{"x":' + b"[" * 400_000, "nested too deeply", id="deep"),
        pytest.param(b"[" + b"{}," * 10_000 + b"{}]", "over 10,000 samples", id="long"),
        pytest.param(b" " * 2**20 + b"{}", "over 1 MiB", id="large"),
    ],
)
def test_native_rejection(payload, reason):
    with pytest.raises(Rejected, match=reason):
        native(payload, NOW)


@pytest.mark.parametrize(
    ("shape", "payload"),
    [
        ("flat", {"time": NOW, "U1": 700, "flow": "2"}),
        ("telegraf", {"name": "rig", "fields": {"U1": 700, "flow": 2, "cpu": 1}, "timestamp": int(NOW)}),
        (
            "telegraf",
            {"metrics": [{"fields": field, "timestamp": NOW} for field in ({"U1": 700}, {"flow": 2})]},
        ),
        ("kepware", kepware((-50_000, "U1", 700, True), (0, "flow", 2, True))),
        ("neuron", {"timestamp": MS, "values": {"cell 1": 0.7, "flow": 2}, "errors": {}}),
        (
            "neuron-tags",
            {"timestamp": MS, "tags": [{"name": "U1", "value": 700}, {"name": "flow", "value": 2}]},
        ),
    ],
)
def test_each_shape_gives_the_same_sample(shape, payload):
    batches = send(mapped(shape), payload, now=0)
    assert_rows(batches, [(0, 0.7, 2)])
    assert [(unit, samples[1:]) for unit, samples in batches] == [("a1", ("live", None, True, False))]


@pytest.mark.parametrize(
    ("shape", "payload"),
    [
        ("kepware", kepware((0, "U1", 700, False), (0, "flow", 2, 192))),
        ("neuron", {"timestamp": MS, "values": {"flow": 2}, "errors": {"U1": 2014}}),
        (
            "neuron-tags",
            {"timestamp": MS, "tags": [{"name": "U1", "error": 2014}, {"name": "flow", "value": 2}]},
        ),
    ],
)
def test_bad_quality_is_missing_and_is_not_held_over(shape, payload):
    assert_rows(send(mapped(shape, hold=60), payload), [(0, nan, 2)])


def test_telegraf_samples_of_one_second_are_a_period_apart():
    payloads = [
        {"fields": {tag: k}, "timestamp": int(NOW) + k // 10} for tag in ("flow", "cell 1") for k in range(12)
    ]
    assert_rows(send(mapped("telegraf"), *payloads), [(k / 10, k, k) for k in range(12)])


def test_omitted_field_is_missing_after_a_wait():
    decoder = mapped("telegraf")
    assert not send(decoder, {"fields": {"flow": 2}, "timestamp": NOW})
    assert not decoder.flush(NOW + 0.1)
    assert_rows(decoder.flush(NOW + 1), [(0, nan, 2)])


def test_bare_values_join_into_untimed_samples():
    decoder = mapped("value", "site/{unit}/{tag}")
    arrivals = [
        (0, "flow", b"1"),
        (0.1, "U1", b"700\n"),
        (0.101, "flow", b"2"),
        (0.2, "U1", b""),
        (0.2, "flow", b"3"),
    ]
    batches = [
        batch for at, tag, value in arrivals for batch in decoder.decode(f"site/a1/{tag}", value, NOW + at)
    ]
    assert_rows(batches, [(0, nan, 1), (0.1, 0.7, 2), (0.2, nan, 3)])
    assert not any(samples[3] for _, samples in batches)


def test_changed_values_are_held_until_their_time_is_up():
    decoder = mapped("kepware", hold=0.45)
    batches = send(
        decoder, kepware((0, "U1", 700, True), (0, "flow", 2, True)), kepware((300, "flow", 3, True))
    )
    batches += decoder.flush(NOW + 60)
    held = [
        (0.1, 0.7, 2),
        (0.2, 0.7, 2),
        (0.3, 0.7, 3),
        (0.4, 0.7, 3),
        (0.5, nan, 3),
        (0.6, nan, 3),
        (0.7, nan, 3),
    ]
    assert_rows(batches, [(0, 0.7, 2), *held])
    assert [samples[3] for _, samples in batches] == [True, False]
    assert not decoder.flush(NOW + 120)


def test_held_samples_do_not_overtake_a_publisher_that_batches():
    decoder, batches = mapped("kepware", hold=60), []
    for second in range(40):
        if second % 10 == 0:
            changes = [(1000 * (second - ago), tag, 1, True) for ago in (9, 3) for tag in ("cell 1", "flow")]
            batches += send(decoder, kepware(*changes), now=NOW + second)
        batches += decoder.flush(NOW + second)
    assert_rows(batches, [(k / 10, 1, 1) for k in range(-90, 271)])


def test_unit_is_named_by_a_tag_or_a_key():
    decoder = mapped("kepware", "iot", tag_pattern="Plc.{unit}.{tag}")
    entries = [(0, f"Plc.{unit}.{tag}", 1, True) for unit in ("a1", "a2") for tag in ("U1", "flow")]
    assert [unit for unit, _ in send(decoder, kepware(*entries), topic="iot")] == ["a1", "a2"]
    decoder = mapped(
        "flat", "iot", unit="rig-{meta.id}", keys=Keys(time="meta.at", values="data"), time_unit="ms"
    )
    batches = send(decoder, {"meta": {"id": 7, "at": MS}, "data": {"U1": 700, "flow": 2}}, topic="iot")
    assert batches[0][0] == "rig-7"
    assert_rows(batches, [(0, 0.7, 2)])


def test_new_unit_takes_only_an_idle_ones_place():
    decoder, sample = mapped("flat", max_units=1), {"U1": 1, "flow": 1}
    send(decoder, sample)
    with pytest.raises(Rejected, match="already has 1 units"):
        send(decoder, sample, topic="site/a2")
    assert send(decoder, sample, topic="site/a2", now=NOW + 100)


@pytest.mark.parametrize(
    ("shape", "topic", "payload", "reason"),
    [
        ("telegraf", "site/a1", {"fields": {"flow": 1}, "timestamp": MS}, "time_unit"),
        ("neuron", "site/a1", {"values": {"flow": 1}, "timestamp": NOW}, "time_unit"),
        ("neuron", "site/a1", kepware((0, "flow", 1, True)), "not in the neuron shape"),
        ("flat", "site/a1", {"Flow": 1}, "no tag"),
        ("flat", "site/<b>", {"flow": 1}, "a unit's name"),
    ],
)
def test_mapped_rejection(shape, topic, payload, reason):
    with pytest.raises(Rejected, match=reason):
        send(mapped(shape), payload, topic=topic)


@pytest.mark.parametrize(
    ("topic", "shape", "reason"),
    [
        ("site/x{unit}", "flat", "whole level"),
        ("site/#/{unit}", "flat", "not an MQTT filter"),
        ("site/+", "flat", "name the unit"),
        ("site/{unit}", "value", "go together"),
    ],
)
def test_contradictory_source_is_refused(topic, shape, reason):
    with pytest.raises(ValueError, match=reason):
        mapped(shape, topic)


NAMES = "time timestamp run source end flow U1 values fields metrics errors tags id name v q t"
KEYS = st.sampled_from(NAMES.split())
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | KEYS
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5)
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(JSON, LEAVES, LEAVES)
def test_any_json_gives_sound_rows_or_a_rejection(junk, time, value):
    entry = {"id": "flow", "v": value, "t": time, "q": junk}
    near_misses = [
        {"time": time, "flow": value, "run": junk},
        {"values": [entry, junk]},
        {"fields": {"U1": junk}},
    ]
    for payload in (junk, *near_misses):
        for shape in ("native", "flat", "telegraf", "kepware", "neuron"):
            try:
                if shape == "native":
                    rows = native(json.dumps(payload).encode(), NOW)[0]
                else:
                    decoder = mapped(shape, hold=1)
                    batches = send(decoder, payload) + decoder.flush(NOW + 5)
                    rows = [row for _, samples in batches for row in samples[0]]
            except Rejected:
                continue
            assert all(len(row) == 3 and isfinite(row[0]) and not any(map(isinf, row)) for row in rows)
