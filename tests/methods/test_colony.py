import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from tests.methods.clouds import clouds
from trainer.methods.colony import BeeColonySearch, bee_colony, fitness
from trainer.methods.trials import Trials, make_splits


def sphere(x):
    return x @ x


def rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def styblinski_tang(x):
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


@pytest.mark.parametrize(
    ("function", "bounds", "at", "within"),
    [
        (sphere, [(-100, 100)] * 5, 0, 1e-6),
        (rastrigin, [(-5.12, 5.12)] * 4, 0, 1e-4),
        (ackley, [(-32, 32)] * 4, 0, 1e-4),
        (styblinski_tang, [(-5, 5)] * 3, -2.903534, 1e-3),  # its values are negative
    ],
)
def test_colony_finds_the_optima_of_standard_functions(function, bounds, at, within):
    found = bee_colony(function, bounds, iterations=300)
    assert np.abs(found.point - at).max() < within
    assert found.value == function(found.point) == found.convergence[-1]
    assert found.convergence == sorted(found.convergence, reverse=True)


def test_colony_reaches_the_floor_of_rosenbrocks_valley():
    # A bee moves along one axis at a time, so the last stretch of a curved valley is beyond it.
    assert bee_colony(rosenbrock, [(-2, 2)] * 2, iterations=300).value < 0.05


def test_equation_11_on_both_sides_of_zero():
    assert fitness(np.array([3.0, 0.0, -1.0, -3.0])).tolist() == [0.25, 1, 2, 4]


def visits(**settings):
    points = []
    bee_colony(lambda x: points.append(x.tolist()) or 1.0, [(0, 1), (5, 6)], **settings)
    return points


def test_the_papers_colony_makes_210_visits_within_bounds_and_a_seed_repeats_them():
    points = visits()
    assert len(points) == 210
    assert all(0 <= a <= 1 and 5 <= b <= 6 for a, b in points)
    assert points == visits() != visits(seed=1)


def test_scouts_replace_sources_that_stop_improving():
    assert len(visits(limit=0)) == 210 + 10 * 10


@pytest.mark.parametrize("classes", [2, 4])
def test_trials_score_as_cross_val_score_does(classes):
    rows, codes = clouds(450, classes, apart=2)
    splits = make_splits(codes)
    trials, folds = Trials(rows, codes, splits), [(split.train, split.held_out) for split in splits]
    for C, gamma in [(1, 0.1), (30, 0.02), (10, 1)]:
        expected = cross_val_score(OneVsRestClassifier(SVC(C=C, gamma=gamma)), rows, codes, cv=folds).mean()
        assert 1 - trials(C, gamma).error == pytest.approx(expected, abs=0.005)


def test_search_finds_the_narrow_kernel_that_a_chequerboard_needs():
    rows = np.random.default_rng(0).uniform(0, 1, (1500, 2))
    labels = np.floor(rows * 4).sum(axis=1) % 2
    search = BeeColonySearch().fit(rows[:600], labels[:600])
    assert search.best_params_["gamma"] > 10
    assert search.score(rows[600:], labels[600:]) > 0.88


def test_among_faultless_candidates_the_search_takes_few_support_vectors():
    rows, codes = clouds(300, 2, apart=12)
    search = BeeColonySearch().fit(rows, codes)
    assert search.best_score_ == 1
    assert search.best_estimator_.support_count_ < 30
