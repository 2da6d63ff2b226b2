import copy
from functools import cache

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from fcwatch.errors import InputError, OperationError
from fcwatch.inference import open_session
from tests.methods.clouds import NAMES, clouds
from trainer.methods import METHODS, Details, fit_method
from trainer.methods.export import check_agreement, export
from trainer.methods.scaling import CommonScale
from trainer.methods.svm import CalibratedSVM


def fit(method, classes, **options):
    rows, codes = clouds(1200, classes)
    return fit_method(method, rows, NAMES[codes], np.arange(1200) // 100, seed=1, search_rows=150, **options)


fitted = cache(fit)


def run(model, rows):
    session = open_session(model.SerializeToString())
    batches = [session.run(None, {"features": part}) for part in np.array_split(rows.astype(np.float32), 50)]
    return [np.concatenate(output) for output in zip(*batches, strict=True)]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("method", METHODS)
def test_exported_labels_equal_scikit_learns_on_100_000_rows(method, classes):
    pipeline = fitted(method, classes).pipeline
    rows, codes = clouds(100_000, classes, seed=1)
    labels, probabilities = run(export(pipeline, rows[:100]), rows)
    assert (labels.dtype, probabilities.dtype) == (np.int64, np.float32)
    assert np.mean(pipeline.classes_[labels] == pipeline.predict(rows)) >= 0.9999
    assert np.mean(pipeline.classes_[labels] == NAMES[codes]) > 0.92
    assert_allclose(probabilities[:5000], pipeline.predict_proba(rows[:5000]), atol=2e-3)
    assert_array_equal(pipeline.predict_proba(rows[:5000]).argmax(axis=1), labels[:5000])


@pytest.mark.parametrize("method", METHODS)
def test_raw_signals_with_large_offsets_and_a_dead_column_export(method):
    rows, codes = clouds(900, 3)
    raw = rows * [200, 0.1, 5, 1, 1, 0] + [2e5, 240, 8000, 0, 0, 7]
    pipeline = fit_method(method, raw, codes, seed=0, scale="per-column", search_rows=100).pipeline
    assert np.mean(run(export(pipeline, raw), raw)[0] == codes) > 0.93


def test_classes_that_share_a_width_share_one_kernel_matrix():
    rows, codes = clouds(400, 4)
    pipeline = make_pipeline(CommonScale(), CalibratedSVM([1, 2, 3, 4], [1, 1, 30, 1])).fit(rows, codes)
    kinds = [node.op_type for node in export(pipeline, rows).graph.node]
    assert (kinds.count("Exp"), kinds.count("Gemm")) == (2, 4)


def test_a_graph_that_disagrees_is_refused():
    pipeline, rows = fitted("pca-svm", 2).pipeline, clouds(500, 2)[0]
    other = copy.deepcopy(pipeline)
    other[-1].intercepts_[0] += 0.5
    with pytest.raises(OperationError, match="disagrees with scikit-learn"):
        check_agreement(export(other, rows), pipeline, rows)


def test_a_signal_that_float32_cannot_resolve_is_refused():
    rows, codes = clouds(300, 2)
    pipeline = make_pipeline(CommonScale(), CalibratedSVM()).fit(rows + 1e8, codes)
    with pytest.raises(OperationError, match="tiny beside its value"):
        export(pipeline, rows + 1e8)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_repeats_and_the_details_are_plain_data(method):
    details = fitted(method, 2).details
    assert msgspec.json.decode(msgspec.json.encode(fit(method, 2).details), type=Details) == details


def test_details_say_what_pfcm_removed_and_how_the_search_went():
    details = fitted("pfcm-abc-svm", 5).details
    assert all(0 < details.removed[name] <= 0.1 * details.rows[name] for name in NAMES)
    assert details.fitted_rows == 1200 - sum(details.removed.values())
    assert len(details.convergence) == 11
    assert not any(fit("pfcm-abc-svm", 2, kept_share=1.0).details.removed.values())


def test_the_literal_filter_cannot_wipe_out_a_class():
    assert fit("pfcm-abc-svm", 2, kept_share="literal").pipeline.classes_.tolist() == ["friction", "healthy"]


def test_the_validated_cut_keeps_a_quiet_direction_that_95_percent_drops():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1200)
    rows = rng.normal(size=(1200, 5)) * [5, 5, 0.1, 0.1, 0.1]
    rows[:, 2] += 2 * labels
    fixed, validated = (
        fit_method("pca-svm", rows[:600], labels[:600], seed=0, variance_cut=cut) for cut in (0.95, None)
    )
    assert (fixed.details.components, validated.details.components) == (2, 3)
    assert fixed.pipeline.score(rows[600:], labels[600:]) < 0.6
    assert validated.pipeline.score(rows[600:], labels[600:]) > 0.99


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("groups", [None, [0, 0, 0, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 1, 1, 2, 2]])
def test_the_fewest_rows_allowed_do_train(method, groups):
    rows = [[0, 0], [0.1, 0], [0, 0.1], [5, 5], [5.1, 5], [5, 5.1]]
    pipeline = fit_method(method, rows, list("aaabbb"), groups, seed=0).pipeline
    assert pipeline.predict([[0, 0], [5, 5]]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.eye(6), "aaaaaa", "two classes or more"),
        (np.eye(6), "aaaabb", "'b' has only 2"),
        (np.full((6, 2), np.nan), "aaabbb", "missing or infinite"),
        (np.ones((6, 2)), "aaabbb", "every training row is the same"),
    ],
)
def test_rows_that_cannot_be_learnt_from_name_the_cause(rows, labels, message):
    with pytest.raises(InputError, match=message):
        fit_method("pca-svm", rows, list(labels), seed=0)


def test_large_weights_of_overlapping_classes_survive_single_precision():
    rows = np.random.default_rng(0).normal(0, 1, (4000, 1))
    labels = np.arange(4000) >= 2000
    pipeline = make_pipeline(CalibratedSVM(100, 0.1)).fit(rows + labels[:, None], labels)
    _, probabilities = run(export(pipeline, rows), rows)
    assert_allclose(probabilities, pipeline.predict_proba(rows), atol=0.004)
