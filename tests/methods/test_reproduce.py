import json
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.metrics import f1_score

from fcwatch.errors import InputError
from fcwatch.model import load_model
from fcwatch.profile_file import load_profile
from simulator_bridge import pemfc, sofc
from simulator_bridge.scenario import Fault, Run
from trainer.cli.reproduce import reproduce
from trainer.papers import rivals
from trainer.papers.pemfc import _settled
from trainer.papers.raw import fit_paper_method
from trainer.papers.results import as_text, spread
from trainer.papers.sofc import reproduce_sofc
from trainer.papers.sofc_data import Logs, draw_split

STATES = ["healthy", "carbon_deposition", "heat_exchanger_rupture"]


def sofc_run(seed):
    faults = Fault(sofc.CARBON, 800, 0.5), Fault(sofc.RUPTURE, 1300, 0.15)
    return sofc.simulate([sofc.Scenario(seed, 1600, faults, exchanger="fuel_air")])[0]


def write_log(path, run, *, labelled=True):
    header = ["time", *load_profile("sofc").signals, "label"]
    rows = [[t, *values, label] for t, values, label in zip(run.times, run.values, run.labels, strict=True)]
    lines = (",".join(map(str, row if labelled else row[:-1])).replace("nan", "") for row in [header, *rows])
    path.write_text("\n".join(lines) + "\n")
    return path


def pairs(result):
    counts = [(a, b, n) for a, row in result["confusion"].items() for b, n in row.items()]
    return [np.repeat([pair[side] for pair in counts], [n for *_, n in counts]) for side in (0, 1)]


def test_pemfc_quick_fits_all_sixteen_rows_and_draws_the_figures(fcwatch, tmp_path):
    found = json.loads(fcwatch.run("reproduce", "pemfc", "--quick", "--json", "--report", "p.html").stdout)
    published = [row for row in found["rows"] if row["published"]]
    assert len(published) == 16
    for row in published:
        truth, diagnoses = pairs(row["paper_protocol"])
        scores = row["paper_protocol"]["scores"]
        assert len(truth) == 335
        assert 50 < scores["test"]["mean"] == pytest.approx(100 * np.mean(truth == diagnoses))
        assert all(0.01 <= scores[key]["mean"] <= 100 for key in ("C", "g"))
    # Whatever a filter removes, every method and fcwatch's own model are judged on the same separate samples.
    assert len({tuple(pairs(row["separate_runs"])[0]) for row in found["rows"]}) == 1
    assert found["rows"][-1]["method"] == "fcwatch default"
    page = (tmp_path / "p.html").read_text()
    assert "simulated" in page
    assert page.count("<svg") >= 12


def test_sofc_runs_on_a_users_log_with_gaps(fcwatch, tmp_path):
    run = sofc_run(1)
    run.values[100:110, 7] = np.nan
    write_log(tmp_path / "mine.csv", run)
    write_log(tmp_path / "other.csv", sofc_run(2))
    options = "--separate", "other.csv", "--quick", "--json", "--report", "s.html"
    found = json.loads(fcwatch.run("reproduce", "sofc", "mine.csv", *options).stdout)
    rows = {row["method"]: row for row in found["rows"]}
    assert list(rows) == ["SVM", "PCA+SVM", "BP", "PCA+BP", "LSTM", "RNN", "fcwatch default"]
    assert found["data"] == "mine.csv, other.csv"
    assert rows["PCA+SVM"]["paper_protocol"]["scores"]["f1"]["mean"] > 90
    for name in rows if find_spec("torch") else ["SVM", "PCA+SVM", "fcwatch default"]:
        result = rows[name]["separate_runs"]
        expected = f1_score(*pairs(result), labels=STATES, average="macro")
        assert result["scores"]["f1"]["mean"] == pytest.approx(100 * expected)
    assert "Figure 10" in (tmp_path / "s.html").read_text()


def test_without_torch_the_network_rows_say_what_to_install(monkeypatch):
    monkeypatch.setattr(rivals, "find_spec", lambda name: None)
    run = sofc_run(1)
    logs = Logs("a simulated run", Run(run.times[::4], run.values[::4], run.labels[::4]), [])
    found, _ = reproduce_sofc(load_model("sofc"), lambda seed: logs, [0, 1], quick=True)
    assert len(found.rows[0].paper_protocol.scores["f1"].values) == 2
    text = as_text(found)
    assert text.count("needs torch; in fcwatch's source folder, run pip install '.[baselines]'") == 4
    assert "--separate" in text


@pytest.mark.parametrize("kind", ["BP", "LSTM", "RNN"])
def test_each_network_learns_a_level_and_sees_no_later_sample(kind, monkeypatch):
    pytest.importorskip("torch", reason="the networks need the baselines extra")
    from trainer.papers import networks

    monkeypatch.setattr(networks, "_BATCH", 8)
    monkeypatch.setattr(networks, "_SEQUENCE", 5)
    codes, at = np.arange(400) // 50 % 2, np.arange(400)
    series = np.outer(2.0 * codes - 1, np.ones(7))
    classify = networks.fit_network(kind, series, at, codes, seed=0)
    assert np.mean(classify(series, at) == codes) > 0.9
    assert classify(series[:41], at[:41]).tolist() == classify(series, at[:41]).tolist()


def test_the_split_is_the_papers_table_3_and_no_sample_is_in_both_halves():
    labels = np.repeat(["starting", *STATES], [300_000, 110_000, 180_000, 40_000])
    logs = Logs("", Run(np.arange(630_000.0), np.zeros((630_000, 1)), labels), [])
    train, test = draw_split(logs, 1.0, np.random.default_rng(0))
    assert [np.sum(train.labels == state) for state in STATES] == [45_000, 60_000, 35_000]
    assert [np.sum(test.labels == state) for state in STATES] == [5_000, 6_000, 5_000]
    assert len(np.union1d(train.at, test.at)) == 156_000


@pytest.mark.parametrize("name", ["GA", "PSO"])
def test_rivals_get_the_colonys_budget_and_a_seed_repeats(name):
    visits = []

    def search():
        bounds = np.array([[-2.0, 2.0]] * 2)
        return rivals.rival_search(name, lambda x: visits.append(1) or x @ x, bounds, evaluations=210, seed=3)

    found = search()
    assert len(visits) == 210
    assert found.value == found.convergence[-1] < min(0.1, found.convergence[0])
    assert search().point.tolist() == found.point.tolist()


def test_the_raw_sample_baseline_learns_a_large_fault_from_runs():
    scenarios = [
        pemfc.Scenario(seed, 40, (Fault("air_leak", 20, 0.4),), load="standard") for seed in range(4)
    ]
    *training, test = pemfc.simulate(scenarios)
    fitted = fit_paper_method("pemfc", training, seed=0, size=300)
    assert np.mean(fitted.pipeline.predict(test.values) == test.labels) > 0.9


def test_settled_samples_leave_out_a_second_after_each_of_the_six_steps():
    [run] = pemfc.simulate([pemfc.Scenario(0, 30, load="standard", noise=0)])
    settled = _settled([run])
    assert (~settled).sum() == 60
    assert not settled[np.flatnonzero(np.diff(run.values[:, 0])) + 1].any()


def test_spread_is_the_sample_standard_deviation():
    assert (spread([1.0, 2.0, 3.0]).deviation, spread([1.0]).deviation) == (1, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pemfc", "bare.csv"], "only sofc takes a log"),
        (["sofc", "--settled"], "goes with pemfc"),
        (["sofc", "bare.csv"], "bare.csv: the log has no labels"),
        (["sofc", "healthy.csv"], "needs two states"),
        (["sofc", "healthy.csv", "--separate", "healthy.csv"], "this is the main log"),
        (["sofc", "healthy.csv", "--report", "healthy.csv"], "also an input"),
    ],
)
def test_bad_input_names_its_cause(monkeypatch, tmp_path, arguments, message):
    [run] = sofc.simulate([sofc.Scenario(1, 60)])
    write_log(tmp_path / "bare.csv", run, labelled=False)
    write_log(tmp_path / "healthy.csv", run)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        reproduce.main(arguments, standalone_mode=False)
