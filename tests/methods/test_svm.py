import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from tests.methods.clouds import clouds
from trainer.methods import machine, rounds
from trainer.methods.colony import BeeColonySearch
from trainer.methods.kernel import lift
from trainer.methods.pfcm import PFCM
from trainer.methods.sampling import assign_folds, subsample
from trainer.methods.scaling import CommonScale
from trainer.methods.svm import CalibratedSVM, OneAgainstRestSVM


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [PFCM(3), CommonScale(), OneAgainstRestSVM(), CalibratedSVM(), BeeColonySearch(bees=8, iterations=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_keep_scikit_learns_contract(estimator):
    check_estimator(estimator)


def assert_same_as_svc(rows, labels, C, gamma):
    ours, theirs = OneAgainstRestSVM(C, gamma).fit(rows, labels), SVC(C=C, gamma=gamma).fit(rows, labels)
    assert_allclose(ours.decision_function(rows[:1500]), theirs.decision_function(rows[:1500]), atol=0.01)


@pytest.mark.parametrize(
    ("apart", "C", "gamma"),
    [(8, 1, 0.1), (8, 100, 0.3), (2, 1, 0.03), (2, 30, 0.01), (2, 0.01, 0.1), (3, 10, 2)],
    ids=["separable", "tight", "overlapping", "high C", "low C", "narrow kernel"],
)
def test_the_fast_fit_is_svcs_own_machine(apart, C, gamma):
    assert_same_as_svc(*clouds(2000 if gamma > 1 else 7000, 2, apart=apart, columns=4), C, gamma)


def test_the_fast_fit_finds_a_small_island_that_its_subsample_misses():
    rows, codes = clouds(8000, 2, apart=8, columns=3)
    rows[:2], codes[:2] = [[8, 0, 6], [8, 0, 6.1]], 1
    assert_same_as_svc(rows, codes, 10, 0.1)


def test_the_fast_fit_copes_with_a_rare_class_repeated_rows_and_a_far_origin():
    rows, codes = clouds(3000, 2, apart=4, columns=3)
    chosen = np.tile(np.r_[np.flatnonzero(codes == 0), np.flatnonzero(codes == 1)[:3]], 3)
    assert_same_as_svc(rows[chosen] + 1000, codes[chosen], 10, 0.1)


def test_the_fit_stays_exact_when_its_kernel_matrix_would_be_too_large(monkeypatch):
    monkeypatch.setattr(rounds, "_MATRIX_ROWS", 300)
    assert_same_as_svc(*clouds(5000, 2, apart=2, columns=3), 1, 0.05)


def test_each_class_gets_its_own_c_and_width_against_all_the_rest():
    rows, codes = clouds(900, 3)
    penalties, widths = [0.3, 2, 20], [0.1, 0.5, 0.1]
    model = OneAgainstRestSVM(penalties, widths).fit(rows, codes)
    for code, (C, gamma) in enumerate(zip(penalties, widths, strict=True)):
        expected = SVC(C=C, gamma=gamma).fit(rows, codes == code).decision_function(rows)
        assert_allclose(model.decision_function(rows)[:, code], expected, atol=0.01)
    assert [bank.gamma for bank in model.banks_] == [0.1, 0.5]


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_match_how_often_the_model_is_right(classes):
    model = CalibratedSVM(1, 0.05).fit(*clouds(2000, classes, apart=1.8))
    rows, codes = clouds(8000, classes, apart=1.8, seed=1)
    confidence, right = model.predict_proba(rows).max(axis=1), model.predict(rows) == codes
    for quarter in np.array_split(np.argsort(confidence), 4):
        assert confidence[quarter].mean() == pytest.approx(right[quarter].mean(), abs=0.06)


def test_a_model_that_only_memorises_its_runs_is_not_confident():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 15)
    rows, labels = rng.normal(size=(60, 8))[groups] + rng.normal(0, 0.01, (900, 8)), groups % 2
    model = CalibratedSVM(10, 0.5).fit(rows, labels, groups)
    assert model.validation_accuracy_ < 0.7
    assert model.predict_proba(rng.normal(size=(200, 8))).max(axis=1).mean() < 0.7


def test_the_support_budget_bounds_the_model():
    rows, codes = clouds(3000, 3, apart=1.5)
    assert CalibratedSVM(1, 0.1).fit(rows, codes).support_count_ > 1000
    assert CalibratedSVM(1, 0.1, support_budget=400).fit(rows, codes).support_count_ < 500


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_runs_whole_and_leave_every_class_something_to_learn_from(seed):
    rng = np.random.default_rng(seed)
    faults = np.repeat([1, 2, 3], rng.integers(2, 5, 3))
    runs = [np.repeat([0, fault], rng.integers(5, 200, 2)) for fault in faults]
    codes, groups = np.concatenate(runs), np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    folds = assign_folds(codes, groups, 3)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert all(set(codes[folds != fold]) == {0, 1, 2, 3} for fold in set(folds))


def test_a_single_run_is_cut_into_consecutive_stretches():
    assert assign_folds(np.repeat([0, 1], [6, 3]), ["a"] * 9, 3).tolist() == [0, 0, 1, 1, 2, 2, 0, 1, 2]


def test_a_subsample_keeps_a_rare_class():
    codes = np.repeat([0, 1], [50_000, 10])
    assert np.bincount(codes[subsample(codes, 500, np.random.default_rng(0))]).tolist() == [499, 10]


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_fit_meets_the_optimality_conditions_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-1, 1, (rng.integers(2000, 9000), rng.integers(1, 5)))
    positive = np.sin(4 * rows).sum(axis=1) + rng.normal(0, rng.uniform(0, 0.6), len(rows)) > rng.uniform(
        0, 0.9
    )
    C, gamma = 10 ** rng.uniform(-1, 1.5, 2)
    found = machine.fit_machine(lift(rows), positive, C, gamma)
    signs, alphas = 2 * positive - 1, np.zeros(len(rows))
    alphas[found.support] = found.weights * signs[found.support]
    margins = signs * (rbf_kernel(rows, rows[found.support], gamma) @ found.weights + found.intercept)
    assert found.weights.sum() == pytest.approx(0, abs=1e-6)
    assert 0 <= alphas.min() <= alphas.max() <= C * (1 + 1e-9)
    assert margins[alphas < 0.999 * C].min() > 0.998
    assert margins[alphas > 0].max() < 1.002
