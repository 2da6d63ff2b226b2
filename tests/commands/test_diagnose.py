"""diagnose, calibrate and evaluate, on one simulated PEMFC unit."""

import csv
import json
import shutil
import subprocess
import sys

import pytest


def rewritten(source, path, change):
    """A copy of a log, with `change` applied to the list of its rows."""
    with source.open() as file:
        rows = change(list(csv.DictReader(file)))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_diagnose_gives_alarms_rows_and_a_report(fcwatch, pemfc_logs, tmp_path):
    _, leak, model = pemfc_logs
    log = shutil.copy(leak, tmp_path / "<b>leak.csv")
    result = fcwatch.run("diagnose", log, "--model", model, "--json", "--rows", "r.csv", "--report", "r.html")
    (alarm,) = map(json.loads, result.stdout.splitlines())
    assert (alarm["alarm"], alarm["action"]["type"]) == ("air_leak", "reduce_load")
    assert 60 < alarm["time"] < 75
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert len(rows) == 1200
    assert [rows[index]["diagnosis"] for index in (0, 599, -1)] == ["no_verdict", "healthy", "air_leak"]
    assert next(float(row["time"]) for row in rows if row["diagnosis"] == "air_leak") == alarm["time"]
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;leak.csv" in page
    assert page.count("<svg") == 8

    cut = rewritten(leak, tmp_path / "cut.csv", lambda rows: rows[:643])
    fcwatch.run("diagnose", cut, "--model", model, "--rows", "cut-rows.csv")
    assert list(csv.DictReader((tmp_path / "cut-rows.csv").read_text().splitlines())) == rows[:643]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[::100], "rows are 10 s apart"),
        (lambda rows: rows[::5], "rows are 0.5 s apart"),
        (lambda rows: rows[:20], "covers only 1.9 s"),
    ],
)
def test_a_log_with_no_verdict_does_not_pass_for_healthy(fcwatch, pemfc_logs, tmp_path, change, cause):
    healthy, _, model = pemfc_logs
    log = rewritten(healthy, tmp_path / "log.csv", change)
    assert cause in fcwatch.run("diagnose", log, "--model", model, code=2).stderr


def test_no_output_replaces_an_input(fcwatch, pemfc_logs):
    healthy, _, model = pemfc_logs
    before = healthy.read_bytes(), model.read_bytes()
    for command, option, out in (("diagnose", "--rows", healthy), ("calibrate", "--out", model)):
        assert "also an input" in fcwatch.run(command, healthy, "--model", model, option, out, code=2).stderr
    assert (healthy.read_bytes(), model.read_bytes()) == before


def test_calibrate_refuses_a_labelled_fault(fcwatch, pemfc_logs, tmp_path):
    result = fcwatch.run("calibrate", pemfc_logs[1], "--model", "pemfc", "--out", "unit.onnx", code=2)
    assert "labelled air_leak from 60.0 s" in result.stderr
    assert not (tmp_path / "unit.onnx").exists()


def test_the_gateway_commands_import_no_training_library():
    modules = "agent.cli.diagnose, agent.cli.calibrate, trainer.cli.evaluate"
    check = f"import sys, {modules}; assert not {{'sklearn', 'scipy', 'skl2onnx'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_evaluate_scores_delay_misses_and_false_alarms(fcwatch, pemfc_logs, tmp_path):
    healthy, leak, model = pemfc_logs
    result = fcwatch.run("evaluate", leak, healthy, "--model", model, "--json", "--report", "e.html")
    scores = json.loads(result.stdout)
    (fault,) = scores["faults"]
    assert (fault["fault"], fault["first_alarm_right"], scores["false_alarms"]) == ("air_leak", True, [])
    assert scores["confusion"]["air_leak"]["healthy"] == pytest.approx(10 * fault["delay"], abs=1)
    assert scores["false_alarms_per_day_bound"] == pytest.approx(
        3 * 24 / scores["fault_free_hours"], rel=0.01
    )
    assert "1 of 1 detected" in (tmp_path / "e.html").read_text()

    (tmp_path / "wrong.csv").write_text("start,end,label\n20,40,flooding\n40,,healthy\n")
    text = fcwatch.run("evaluate", leak, "--model", model, "--labels", "wrong.csv").stdout
    assert "0 of 1 detected" in text
    assert "False alarms  1 in" in text


def test_evaluate_needs_labels(fcwatch, pemfc_logs, tmp_path):
    log = rewritten(pemfc_logs[1], tmp_path / "log.csv", lambda rows: [row | {"label": ""} for row in rows])
    assert "no labels" in fcwatch.run("evaluate", log, "--model", "pemfc", code=2).stderr
