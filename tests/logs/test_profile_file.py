import pytest

from fcwatch.errors import InputError
from fcwatch.profile_file import load_profile
from fcwatch.units import conversion

RIG = "name: rig\nperiod: 1\nsignals:\n  heat: {unit: °C}\n"
SOFC = "name: rig\nextends: sofc\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "rig.yaml").write_text(text, encoding)
        return load_profile(tmp_path / "rig.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_their_field_asks(load, encoding):
    profile = load(
        "name: no\nperiod: 1e1\nwindow: 030\nsignals:\n  007: {column: 1.10, unit: °C}\n  on:\n", encoding
    )
    assert (profile.name, profile.period, profile.window) == ("no", 10, 30)
    assert [(name, signal.column) for name, signal in profile.signals.items()] == [
        ("007", "1.10"),
        ("on", None),
    ]


def test_anchors_share_settings(load):
    profile = load(RIG + "  a: &volts {unit: V}\n  b: {<<: *volts, input: yes}\n")
    assert (profile.signals["b"].unit, profile.signals["b"].input) == ("V", True)


def test_extending_keeps_ranges_alarms_and_order(load):
    base = load_profile("sofc")
    profile = load(
        SOFC + "period: 60\nsignals:\n  stack_voltage: {column: U, column_unit: mV}\n  fuel_flow:\n"
        "  burner_temperature_7: null\nalarms:\n  carbon_deposition: {severity: minor}\n"
    )
    assert list(profile.signals) == [name for name in base.signals if name != "burner_temperature_7"]
    assert profile.signals["stack_voltage"].range == base.signals["stack_voltage"].range
    assert profile.alarms["carbon_deposition"].action == base.alarms["carbon_deposition"].action
    assert profile.severity("carbon_deposition") == "minor"
    assert profile.window >= profile.hop >= 60


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RIG + "windwo: 3\n", "line 5: unknown key 'windwo'; did you mean 'window'"),
        (RIG + "  flow: {unti: V}\n", "line 5: signals.flow: unknown key 'unti'"),
        (RIG + "period: 2\n", "line 5: 'period' is already set on line 2"),
        (RIG + "\thop: 2\n", "line 5: YAML does not allow a tab"),
        (RIG + "hop: 1,5\n", "line 5: hop: expected a number"),
        (RIG + "hop: -1\n", "line 5: hop: expected a number > 0"),
        (RIG + "hop: 0.5\n", "line 5: hop: must be at least the period"),
        (RIG + "hop: 5\nwindow: 2\n", "line 6: window: must be at least the hop"),
        (RIG + "format: 2\nnew_key: 1\n", "upgrade fcwatch"),
        (RIG + "running: {haet: 1}\n", "did you mean 'heat'"),
        (RIG + "log: {zone: Europe/Berln}\n", "did you mean 'Europe/Berlin'"),
        (RIG + "log: {classes: {1: anomaly}}\n", "a diagnosis of the agent's own"),
        (RIG + "alarms: {a/b: {}}\n", "cannot name a class"),
        (RIG + "  time: {}\n", "cannot name a signal"),
        (RIG + "  flow: {column: heat}\n", "already read as heat"),
        (RIG + "  flow: {unit: V, column_unit: bar}\n", "cannot convert 'bar' to 'V'"),
        (RIG + "  flow: {range: [5, 1]}\n", "lowest, highest"),
        (RIG.replace("rig", "rig/#"), "line 1: name:"),
        (RIG.replace("period: 1\n", ""), "'period' is missing"),
        (SOFC + "signals:\n  stack_voltag: {column: U}\n", "line 4.*did you mean 'stack_voltage'"),
        (SOFC + "signals:\n  stack_voltage: {unit: mV}\n", "column_unit: mV"),
        (SOFC + "signals:\n  stack_voltage: {column: FILL_IN}\n", "line 4.*replace FILL_IN"),
        (SOFC + "signals:\n  water_flow: null\n", "'water_flow' is not among the signals"),
        pytest.param(BOMB, "past the limit", id="alias bomb"),
        pytest.param("a: " + "[" * 100, "past the limit", id="deep"),
        ("a: &a [*a]\n", "past the limit"),
    ],
)
def test_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_file_in_a_code_page_is_refused(load):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(RIG, "cp1252")


@pytest.mark.parametrize(
    ("value", "given", "wanted", "expected"),
    [
        (300, "K", "°C", 26.85),
        (212, "degF", "℃", 100),
        (60, "RPM", "rad/s", 6.283185),
        (14.6959, "psig", "kPa", 202.6497),
        (1296, "mbara", "Pa", 129_600),
        (3, "Nm³/h", "l/mn", 50),
        (6505, "0.1 °C", "K", 923.65),
    ],
)
def test_conversion(value, given, wanted, expected):
    scale, offset = conversion(given, wanted)
    assert value * scale + offset == pytest.approx(expected)
