"""A model file is checked as it loads, and calibrations of one model share its graph."""

import msgspec
import onnx
import pytest
from msgspec.structs import replace

from agent.core.calibration import calibrate_model
from fcwatch.errors import InputError
from fcwatch.metadata import split_off
from fcwatch.model import CALIBRATION_KEY, CARD_KEY, parse_model, read_model_file, with_metadata
from fcwatch.profile import BUILT_IN
from fcwatch.profile_file import load_profile


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_shipped_model_holds_the_shipped_profile_and_says_that_it_is_simulated(name):
    card = parse_model(read_model_file(name), name).card
    assert msgspec.to_builtins(card.profile) == msgspec.to_builtins(load_profile(name))
    assert card.origin == "simulator"
    assert "simulated" in card.trained_on
    assert card.scores["runs"] > 0


def test_a_newer_format_is_refused(pemfc_model):
    content = with_metadata(read_model_file("pemfc"), CARD_KEY, replace(pemfc_model.card, format=3))
    with pytest.raises(InputError, match="format 3 is newer"):
        parse_model(content, "next.onnx")


def test_format_1_opens_unless_it_is_a_simulator_s_model(pemfc_model):
    def stored(origin):
        return with_metadata(
            read_model_file("pemfc"), CARD_KEY, replace(pemfc_model.card, format=1, origin=origin)
        )

    assert parse_model(stored("logs"), "own.onnx").card.format == 1
    with pytest.raises(InputError, match="make it again with fcwatch calibrate"):
        parse_model(stored("simulator"), "unit.onnx")


def test_a_cut_off_file_is_refused():
    with pytest.raises(InputError, match=r"cut\.onnx: not an ONNX model"):
        parse_model(read_model_file("pemfc")[:5000], "cut.onnx")


def test_another_program_s_model_is_refused():
    graph = onnx.load_from_string(read_model_file("pemfc"))
    del graph.metadata_props[:]
    with pytest.raises(InputError, match="not made by fcwatch"):
        parse_model(graph.SerializeToString(), "other.onnx")


def test_changed_weights_are_found_by_the_stored_outputs():
    graph = onnx.load_from_string(read_model_file("pemfc"))
    tensor = max(graph.graph.initializer, key=lambda tensor: tensor.ByteSize())
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * 0.5, tensor.name))
    with pytest.raises(InputError, match="does not give the outputs"):
        parse_model(graph.SerializeToString(), "changed.onnx")


def test_a_card_that_does_not_fit_its_graph_is_refused(pemfc_model):
    card = replace(pemfc_model.card, profile=replace(pemfc_model.profile, lags=(1.0,)))
    with pytest.raises(InputError, match="damaged"):
        parse_model(with_metadata(read_model_file("pemfc"), CARD_KEY, card), "mixed.onnx")


def test_a_calibrated_model_shares_the_graph(pemfc_model, healthy):
    calibration = calibrate_model(pemfc_model, "healthy.csv", healthy.times, healthy.values)
    unit = parse_model(with_metadata(read_model_file("pemfc"), CALIBRATION_KEY, calibration), "unit.onnx")
    assert unit.network is pemfc_model.network
    assert unit.digest != pemfc_model.digest
    assert (unit.fitted_to_unit, pemfc_model.fitted_to_unit) == (True, False)


@pytest.mark.parametrize("later", [{}, {"author": "a tool that came later"}])
def test_metadata_is_split_off_as_onnx_itself_would(later):
    def saved(metadata):
        graph = onnx.load_from_string(read_model_file("pemfc"))
        onnx.helper.set_model_props(graph, metadata)
        return graph.SerializeToString()

    value, others = "é" * 20_000, {"first": CALIBRATION_KEY}
    general = saved(others | later)
    assert split_off(saved(others | {CALIBRATION_KEY: value} | later), CALIBRATION_KEY) == (
        general,
        value.encode(),
    )
    assert split_off(general, CALIBRATION_KEY) == (general, None)


@pytest.mark.parametrize("content", [b"", b"time,volts\n1,2\n", bytes(10**6), b"\xff" * 100, b"\x72\x01\x0a"])
def test_a_file_of_another_kind_is_refused(content):
    with pytest.raises(InputError, match="not an ONNX model"):
        parse_model(content, "other.bin")


def test_a_damaged_calibration_is_refused_though_its_graph_is_loaded(pemfc_model, healthy):
    calibration = calibrate_model(pemfc_model, "healthy.csv", healthy.times, healthy.values)
    content = with_metadata(read_model_file("pemfc"), CALIBRATION_KEY, replace(calibration, correction=[[1]]))
    with pytest.raises(InputError, match="damaged"):
        parse_model(content, "unit.onnx")
    with pytest.raises(InputError, match="not an ONNX model"):
        parse_model(content[:-5], "unit.onnx")
