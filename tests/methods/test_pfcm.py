import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.methods.clouds import clouds
from trainer.methods.filters import class_filter, literal_filter
from trainer.methods.pfcm import PFCM, centres, memberships, penalties, typicalities

# Rows 0, 2 and 5 on a line, with centres at 1 and 4. Every figure below is worked as a fraction.
ROWS = np.array([[0.0], [2.0], [5.0]])
SQUARES = np.array([[1.0, 16.0], [1.0, 4.0], [16.0, 1.0]])


def test_equation_2_is_a_weighted_mean_of_squared_distances():
    weights = np.array([[1.0, 0.0], [0.5, 1.0], [0.5, 3.0]])
    # (1 + 0.5 + 8) / 2 and (0 + 4 + 3) / 4, times K
    assert_allclose(penalties(SQUARES, weights, K=2), [19 / 2, 7 / 2])


def test_equation_3_shares_a_row_by_inverse_distance():
    assert_allclose(memberships(SQUARES, m=2), [[16 / 17, 1 / 17], [4 / 5, 1 / 5], [1 / 17, 16 / 17]])
    assert_allclose(memberships(SQUARES, m=3), [[4 / 5, 1 / 5], [2 / 3, 1 / 3], [1 / 5, 4 / 5]])


def test_equation_4_falls_with_distance_in_units_of_eta():
    eta = np.array([2.0, 8.0])
    assert_allclose(typicalities(SQUARES, eta, b=1, p=2), [[2 / 3, 1 / 3], [2 / 3, 2 / 3], [1 / 9, 8 / 9]])
    assert_allclose(typicalities(SQUARES, eta, b=2, p=3), [[1 / 2, 1 / 3], [1 / 2, 1 / 2], [1 / 5, 2 / 3]])


def test_equation_5_is_a_weighted_mean_of_rows():
    assert_allclose(centres(ROWS, np.array([[1.0, 0.0], [0.5, 1.0], [0.5, 3.0]])), [[7 / 4], [17 / 4]])


def test_one_iteration_chains_equations_2_to_5():
    # In the first cluster u = 16/17, 4/5, 1/17, so u² = (6400, 4624, 25) / 7225.
    eta = (6400 + 4624 + 16 * 25) / (6400 + 4624 + 25)
    near, far = eta / (eta + 1), eta / (eta + 16)
    weights = [6400 / 7225 + near**2, 4624 / 7225 + near**2, 25 / 7225 + far**2]
    model = PFCM(2, init=[[1], [4]], max_iter=1).fit(ROWS)
    assert model.eta_[0] == pytest.approx(eta)
    assert model.cluster_centers_[0, 0] == pytest.approx((2 * weights[1] + 5 * weights[2]) / sum(weights))


def test_an_outlier_has_half_a_membership_but_no_typicality():
    rng = np.random.default_rng(0)
    left, right = (rng.normal([x, 0], 0.5, (100, 2)) for x in (-5, 5))
    model = PFCM(2, init=[[-1, 0], [1, 0]]).fit(np.vstack([left, right, [[0, 25]]]))
    assert_allclose(model.cluster_centers_, [[-5, 0], [5, 0]], atol=0.2)
    assert_allclose(model.membership([[0, 25]]), 0.5, atol=0.02)
    assert model.typicality([[0, 25]]).max() < 0.01
    assert np.median(model.typicality(left)[:, 0]) > 0.7


def test_identical_rows_cluster_without_dividing_by_zero():
    assert_allclose(PFCM(2).fit(np.ones((5, 2))).membership([[1, 1]]), 0.5)


def test_class_filter_removes_wrong_labels_and_spares_right_ones():
    rows, truth = clouds(3000, 3, apart=8)
    wrong = np.arange(3000) % 25 == 0
    kept = class_filter(rows, np.where(wrong, (truth + 1) % 3, truth))
    assert kept[wrong].mean() < 0.05
    assert kept[~wrong].mean() > 0.995


def test_class_filter_cannot_remove_the_run_with_the_smallest_fault():
    sizes = np.array([0.0] * 10 + [1.0] + [20.0] * 19)
    groups = np.repeat(np.arange(30), 100)
    rows = np.random.default_rng(0).normal(size=(3000, 4))
    rows[:, 0] += sizes[groups]
    codes = (sizes[groups] > 0).astype(int)
    assert class_filter(rows, codes)[groups == 10].mean() < 0.75
    assert class_filter(rows, codes, groups)[groups == 10].mean() >= 0.9


@pytest.mark.parametrize("share", [0.7, 0.9, 1.0])
def test_the_plain_cut_keeps_exactly_its_share_of_each_class(share):
    codes = np.repeat([0, 1], [200, 100])
    kept = class_filter(clouds(300, 2)[0], codes, kept_share=share, only_contradicted=False)
    assert np.bincount(codes[kept]).tolist() == [round(200 * share), round(100 * share)]


def test_literal_filter_keeps_only_the_cores_of_the_clusters():
    rows, codes = clouds(2000, 2, apart=10, columns=2)
    kept = literal_filter(rows, 2)
    assert 0.02 < kept.mean() < 0.3
    assert np.linalg.norm(rows - 10 * np.eye(2)[codes], axis=1)[kept].max() < 0.7
