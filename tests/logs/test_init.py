import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcwatch.logs.reader import read_whole
from fcwatch.profile_file import load_profile


def write_log(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(";".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture
def init(fcwatch, tmp_path):
    def init(log, *options):
        fcwatch.run("init", str(log), "--name", "rig", "--out", "rig.yaml", *options)
        profile = load_profile(tmp_path / "rig.yaml")
        return profile, read_whole(tmp_path / log, profile), (tmp_path / "rig.yaml").read_text()

    return init


def test_only_sensors_become_signals(init, tmp_path):
    noise, rows = np.random.default_rng(0).normal(size=(6, 50)).round(3), np.arange(50)
    columns = {
        "Zeit": [f"14.03.2026 10:{row // 30:02}:{row % 30 * 2:02}" for row in rows],
        "U3 (V)": noise[0],
        "T (in)": noise[1],
        "T (out)": noise[2],
        "run": noise[3],
        "#1: {no}": noise[4],
        "coarse": np.sign(noise[5]) + 20,
        "load [A]": [5] * 50,
        "area": [25] * 50,
        "valve": rows % 2,
        "mode": ["auto"] * 50,
        "hours": rows / 1800,
        "U3 again": noise[0],
        "anomaly": (rows > 30) * 1.0,
    }
    write_log(tmp_path / "log.csv", columns)
    profile, log, text = init("log.csv", "--label", "anomaly", "--input", "load")
    assert list(profile.signals) == ["U3", "T (in)", "T (out)", "run_5", "#1: {no}", "coarse", "load"]
    assert (profile.period, profile.signals["U3"].unit, profile.signals["load"].input) == (2, "V", True)
    assert_allclose(log.values[:, :5], noise[:5].T)
    assert log.labels[[0, -1]].tolist() == ["healthy", "fault"]
    for listed in (
        "constant (1): area",
        "Boolean (1): valve",
        "(1): mode",
        "counter (1): hours",
        "(1): U3 again",
    ):
        assert listed in text


def test_extending_proposes_clear_matches_and_leaves_the_rest(fcwatch, init, tmp_path):
    titles = [
        "FC_Current (A)",
        "U_stack (mV)",
        "CompSpeed [rpm]",
        "P_comp_out (bar)",
        "Comp_U (V)",
        "Comp_I (A)",
    ]
    titles += ["PinH2 (kPa)", "PT7 (kPag)", "FC_Current_SP (A)"]
    write_log(tmp_path / "log.csv", {"time": [0, 0.1, 0.2]} | {title: [60, 61, 60] for title in titles})
    fcwatch.run("init", "log.csv", "--name", "rig", "--out", "rig.yaml", "--extends", "pemfc")
    draft = (tmp_path / "rig.yaml").read_text()
    assert "air_inlet_pressure: {column: FILL_IN}" in draft
    profile, log, _ = init("log.csv", "--extends", "pemfc", "--map", "air_inlet_pressure=PT7")
    assert_allclose(log.values[0], [60, 0.06, 2 * np.pi, 6e6, 60, 60, 6e4, 161_325])
    assert profile.alarms == load_profile("pemfc").alarms
    assert (tmp_path / "rig.yaml.1.bak").read_text() == draft


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": [0, 1], "heat": [2, 3]}, ["--input", "haet"], "nearest: 'heat'"),
        ({"a": [5, 1], "b": [2, 3]}, [], "give --time"),
        ({"time": [0, 1], "heat": [2, 2]}, [], "no column is left"),
        ({"time": [0, 0, 1, 1], "Tag": "abab", "value": [1, 5, 2, 6]}, [], "export a column for each"),
    ],
)
def test_unusable_log_leaves_no_profile(fcwatch, tmp_path, columns, options, message):
    write_log(tmp_path / "log.csv", columns)
    assert (
        message
        in fcwatch.run("init", "log.csv", "--name", "rig", "--out", "rig.yaml", *options, code=2).stderr
    )
    assert not (tmp_path / "rig.yaml").exists()


@pytest.mark.parametrize(
    ("name", "rows", "first_time", "period", "signal", "unit", "first_value"),
    [
        ("phm2014/FC1_Ageing_part3.csv", 12_792, 1046.9 * 3600, 30.2, "J", "A/cm²", 0.70442),
        ("greenlight/station_export.csv", 465, 1689407259.005, 1, "cell_voltage_001", "V", 0.637043),
        ("skab/other/5.csv", 1155, 1581178008, 1, "Volume Flow RateRMS", "", 125.324),
    ],
)
def test_measured_log_is_read_unedited(init, data, name, rows, first_time, period, signal, unit, first_value):
    profile, log, _ = init(data / name)
    assert (len(log.times), profile.period, profile.signals[signal].unit) == (rows, period, unit)
    assert log.times[0] == pytest.approx(first_time, abs=1e-3)
    assert log.values[0, list(profile.signals).index(signal)] == first_value
    assert not {"anomaly", "changepoint", "Elapsed Time"} & set(profile.signals)
