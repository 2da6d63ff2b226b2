"""Whole commands that need no broker, and the trainer's methods."""

import functools
import pickle
import sys

import pandas as pd
from sklearn.decomposition import PCA
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from benchmarks.speed.figures import Figure, in_turn
from benchmarks.speed.usage import PEERS, run_command, run_program

_PEER_ROWS = 5_000


@functools.cache
def paper_log(folder):
    """The simulated 630,000 s SOFC log, and what it took to write."""
    log = folder / "paper.csv"
    return log, run_command("simulate", "sofc", "--paper", "--out", log)


def simulate(folder, repeats):
    hour = ("simulate", "pemfc", "--duration", 3600, "--out", folder / "pemfc.csv")
    ((wall, _, _),) = in_turn([lambda: run_command(*hour)], repeats)
    yield Figure("simulate pemfc --out", 3600 / wall, "× real time", 100, more_is_better=True)
    yield Figure("simulate sofc --paper --out", paper_log(folder)[1].wall, "s", 60)


def diagnose(folder, repeats):
    """The peer is fitted on far fewer than the paper's 140,000 rows, which makes it faster."""
    log, model = paper_log(folder)[0], folder / "peer.pickle"
    rows = pd.read_csv(log).sample(_PEER_ROWS, random_state=0)
    pipeline = make_pipeline(MinMaxScaler(), PCA(6), OneVsRestClassifier(SVC(C=100)))
    pipeline.fit(rows.drop(columns=["time", "label"]).to_numpy(), rows["label"].to_numpy())
    model.write_bytes(pickle.dumps(pipeline))
    jobs = [
        lambda: run_command("diagnose", log, "--model", "sofc"),
        lambda: run_program(sys.executable, PEERS / "pandas_script.py", model, log),
    ]
    (_, ours, memory), (_, theirs, their_memory) = in_turn(jobs, repeats)
    support = sum(len(svc.support_) for svc in pipeline[-1].estimators_)
    beside = f"pandas and scikit-learn ({support:,} support vectors)"
    yield Figure("diagnose, 630,000 rows, CPU", ours, "s", 2, 5, beside, theirs)
    yield Figure("diagnose, peak memory", memory, "MiB", 300, note=f"the peer takes {their_memory:.0f}")


def train(folder, repeats):
    for plant in ("pemfc", "sofc"):
        job = functools.partial(run_command, "train", plant, "--out", folder / "model.onnx")
        ((wall, cpu, memory),) = in_turn([job], repeats)
        yield Figure(f"train {plant}", wall, "s", 180, 60, note=f"{cpu:.0f} s of CPU, {memory:,.0f} MiB")


def method(compare, goal, _folder, repeats):
    for row in compare(repeats):
        yield Figure(row.what, row.ours, row.unit, row.must, goal, row.beside, row.peer, note=row.note)
