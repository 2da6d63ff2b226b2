import json
from itertools import pairwise

import numpy as np
import pytest

from agent.core.recording import Recording
from agent.offline.tally import stretches_of
from fcwatch.errors import InputError
from fcwatch.logs.options import LogOptions
from fcwatch.model import load_model
from fcwatch.profile_file import load_profile
from trainer import simulated
from trainer.cases import Case, Split, labels_in
from trainer.from_logs import train_on_logs
from trainer.labelled import read_cases
from trainer.splitting import split_runs


def test_a_labelled_log_gives_a_classifier_whose_names_stay_text(fcwatch, pump_log, tmp_path):
    logs = [pump_log(f"{seed}.csv", seed, 400, fault=200, label="=HYPERLINK(x)") for seed in range(4)]
    result = fcwatch.run("train", "pump.yaml", *logs, "--out", "m.onnx", "--raw", "--seed", 3)
    assert "Held out: 1 of 4 logs" in result.stdout
    assert "1 of 1 detected" in result.stdout
    card = load_model(tmp_path / "m.onnx").card
    assert (card.origin, card.recipe.kind, card.scores["missed"]) == ("logs", "raw", 0)
    fcwatch.run("diagnose", pump_log("new.csv", 9, fault=500), "--model", "m.onnx", "--rows", "rows.csv")
    assert (tmp_path / "rows.csv").read_text().splitlines()[-1].startswith("899,hyperlink_x,")


def test_a_healthy_log_gives_a_model_for_which_anomaly_is_right(fcwatch, pump_log, tmp_path):
    log = pump_log("healthy.csv", 1, 400, labelled=False)
    fcwatch.run("train", "pump.yaml", log, "--out", "m.onnx", "--report", "t.html")
    assert "healthy-only" in (tmp_path / "t.html").read_text()
    result = fcwatch.run("evaluate", pump_log("leak.csv", 2, fault=500), "--model", "m.onnx", "--json")
    scores = json.loads(result.stdout)
    assert (scores["missed"], scores["faults"][0]["first_alarm"], scores["false_alarms"]) == (
        0,
        "anomaly",
        [],
    )
    assert scores["accuracy"] > 0.98


def train(tmp_path, *logs, method=None):
    profile = load_profile(tmp_path / "pump.yaml")
    return train_on_logs(profile, list(read_cases(logs, (), profile, LogOptions())), method, False, 0)


def test_the_healthy_only_model_learns_the_rows_that_its_trial_held_out(pump_log, tmp_path):
    log = pump_log("log.csv", 1, 400, fault=330, label="healthy")  # a second healthy mode, only at the end
    trained = train(tmp_path, log).trained
    assert trained.scores.false_alarms
    (case,) = read_cases([log], (), trained.model.profile, LogOptions())
    outcome = Recording(trained.model).feed(case.times, case.values)
    assert not outcome.findings


@pytest.mark.parametrize(
    ("logs", "method", "message"),
    [
        ([{"fault": 0}], None, "no row is labelled healthy, only leak"),
        ([{"fault": 400}, {"labelled": False}], None, "1.csv: no labels"),
        ([{"labelled": False}], "pca-svm", "no fault is labelled"),
        ([{"rows": 20}], None, "too little healthy"),
        ([{"fault": 898}], None, "leak"),
    ],
)
def test_logs_that_cannot_teach_are_refused_with_the_cause(pump_log, tmp_path, logs, method, message):
    paths = [pump_log(f"{seed}.csv", seed, **options) for seed, options in enumerate(logs)]
    with pytest.raises(InputError, match=message):
        train(tmp_path, *paths, method=method)


def test_a_plant_of_ones_own_needs_a_log(fcwatch, pump_log):
    assert "give a log" in fcwatch.run("train", "pump.yaml", "--out", "m.onnx", code=2).stderr


def run_of(*labels):
    named = np.repeat(labels, 3000)
    return Case("run", np.arange(len(named), dtype=float), np.zeros((len(named), 25)), named)


@pytest.mark.parametrize("seed", range(30))
def test_every_class_is_in_every_part_and_no_row_in_two(seed):
    random = np.random.default_rng(seed)
    runs = [
        run_of("healthy", *random.choice(list("abc"), random.integers(3), replace=False), "healthy")
        for _ in range(random.integers(1, 14))
    ]
    split, _ = split_runs(load_profile("sofc"), runs, seed)
    parts = (split.training, split.validation, split.test)
    for part in parts:
        assert set().union(*map(labels_in, part)) == set().union(*map(labels_in, runs))
    for run in runs:
        owners = np.array([case.labels != "" for part in parts for case in part if case.times is run.times])
        assert owners.sum(axis=0).max() == 1
        owner = np.where(owners.any(axis=0), owners.argmax(axis=0), -1)
        for (before, _), (after, end) in pairwise(stretches_of(owner)):
            assert -1 in (owner[before], owner[after])
            assert owner[after] != -1 or end - after >= 180  # sofc's longest window


def test_simulated_runs_follow_a_profile_that_extends_the_plant(monkeypatch, tmp_path):
    values = np.tile(np.arange(25.0), (10, 1))
    healthy = Case("calibration", np.arange(10.0), values, np.full(10, "healthy"))
    case = Case("run", healthy.times, values, healthy.labels, healthy)
    monkeypatch.setattr(simulated, "sofc_runs", lambda seed: Split([case], [case], []))

    def runs(text):
        (tmp_path / "rig.yaml").write_text(f"name: rig\nextends: sofc\n{text}")
        return simulated.simulated_runs("sofc", load_profile(tmp_path / "rig.yaml"), "rig.yaml", 0)

    (logged,) = runs("period: 2\nsignals: {reformer_temperature_1: null}").training
    assert logged.times.tolist() == logged.healthy_run.times.tolist() == [0, 2, 4, 6, 8]
    assert logged.values[0].tolist() == [column for column in range(25) if column != 5]
    with pytest.raises(InputError, match="simulator has no pressure"):
        runs("signals: {pressure: {unit: kPa}}")
