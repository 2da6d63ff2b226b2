"""A model is one ONNX file: a graph, and metadata with everything else that diagnosis needs.

The graph maps `features` to `label`, `probabilities` and `novelty` (for each class, above 1 where a row
is unlike that class's training rows). A calibration is a second piece of metadata, so that calibrated
units share one loaded graph and one batch.
"""

import hashlib
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.features.extractor import Extractor
from fcwatch.features.recipe import Calibration, Matrix, Recipe
from fcwatch.files import replacing
from fcwatch.inference import open_session
from fcwatch.metadata import split_off
from fcwatch.profile import BUILT_IN, AlarmSettings, Profile

MODEL_FORMAT = 2
CARD_KEY = "fcwatch"
CALIBRATION_KEY = "fcwatch.calibration"
_LARGEST_FILE = 256 * 2**20
_PIECE = 48  # rows scored at once: their kernel values then stay in the processor's cache


class Probes(msgspec.Struct, frozen=True):
    """A few inputs, and what the graph gave for them when it was trained."""

    features: Matrix
    probabilities: Matrix
    novelty: Matrix


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    profile: Profile
    classes: tuple[str, ...]
    method: str
    origin: Literal["simulator", "logs"]
    trained_on: str
    recipe: Recipe
    settings: dict[str, AlarmSettings]
    """Thresholds and holds chosen on validation data. The profile's own, then a config's, outrank them."""
    strictness: dict[str, float] = {}
    """For a class that needs less room than the others, its share of the `anomaly` threshold."""
    least_strength: float = 0.0
    """Where faults have signatures, the z-score below which a window counts toward none of their alarms."""
    change_limit: float | None = None
    """The change from the reference beyond which a plant that seems healthy is an `anomaly`."""
    lingering: float | None = None
    """The share of the `anomaly` threshold that a well plant's long running mean stays below."""
    release: float = 1.0
    """The share of its threshold below which the novelty must fall for `anomaly` to clear."""
    unit_precision: Matrix | None = None
    """The inverse covariance of healthy units' mean residuals, where training saw many units."""
    probes: Probes
    scores: dict[str, Any] = {}


class _Version(msgspec.Struct):
    format: int
    origin: str = ""


class Network:
    """A loaded graph with its card, shared by every calibration of it."""

    def __init__(self, card: Card, session: Any) -> None:
        self.card = card
        self.extractor = Extractor(card.profile, card.recipe)
        self._session = session

    def score(self, features: Floats) -> tuple[Floats, Floats]:
        """The probability and the novelty of each class."""
        rows = features.astype(np.float32)
        pieces = [
            self._session.run(["probabilities", "novelty"], {"features": rows[start : start + _PIECE]})
            for start in range(0, len(rows) or 1, _PIECE)
        ]
        probabilities, novelty = (
            pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
        )
        return probabilities, novelty


class Model:
    __slots__ = ("_calibration", "digest", "network")

    def __init__(self, network: Network, calibration: Calibration | None, digest: str) -> None:
        self.network, self.digest = network, digest
        # Packed, since as lists of floats it would take four times the memory, for each unit of a fleet.
        self._calibration = calibration and msgspec.msgpack.encode(calibration)

    @property
    def calibration(self) -> Calibration | None:
        return msgspec.msgpack.decode(self._calibration, type=Calibration) if self._calibration else None

    @property
    def card(self) -> Card:
        return self.network.card

    @property
    def profile(self) -> Profile:
        return self.card.profile

    @property
    def fitted_to_unit(self) -> bool:
        return self._calibration is not None or self.card.origin == "logs"


_networks: WeakValueDictionary[bytes, Network] = WeakValueDictionary()


def read_model_file(name: str | Path) -> bytes:
    """The bytes of a shipped model (`pemfc`, `sofc`) or of a file."""
    if name in BUILT_IN:
        return (Path(__file__).parent / "models" / f"{name}.onnx").read_bytes()
    path = Path(name)
    if not path.is_file():
        raise InputError(f"{path}: no such model; give pemfc, sofc or a file made by fcwatch train")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path}: larger than the limit of {_LARGEST_FILE >> 20} MiB for a model")
    return path.read_bytes()


def load_model(name: str | Path) -> Model:
    return parse_model(read_model_file(name), str(name))


def parse_model(content: bytes, name: str) -> Model:
    try:
        general, calibrated = split_off(content, CALIBRATION_KEY)
        key = hashlib.sha256(general).digest()
        loaded = _networks.get(key) or open_session(general)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"{name}: not an ONNX model, or a damaged one; copy it again or retrain") from error
    try:
        network = loaded if isinstance(loaded, Network) else _read_network(loaded, name)
        calibration = None if calibrated is None else msgspec.json.decode(calibrated, type=Calibration | None)
        _check_features(network, calibration)
    except InputError:
        raise
    except Exception as error:  # numpy's and onnxruntime's, for parts that do not fit together
        raise InputError(f"{name}: the model is damaged ({error}); copy it again or retrain") from error
    return Model(_networks.setdefault(key, network), calibration, hashlib.sha256(content).hexdigest()[:12])


def _read_network(session: Any, name: str) -> Network:
    metadata = session.get_modelmeta().custom_metadata_map
    if CARD_KEY not in metadata:
        raise InputError(f"{name}: this ONNX file was not made by fcwatch train")
    version = msgspec.json.decode(metadata[CARD_KEY], type=_Version)
    if version.format > MODEL_FORMAT:
        raise InputError(
            f"{name}: model format {version.format} is newer than this fcwatch reads; upgrade it"
        )
    if version.format == 1 and version.origin == "simulator":
        raise InputError(
            f"{name}: a simulator's model in format 1 lacks what now guards against false alarms; "
            "make it again with fcwatch calibrate or fcwatch train"
        )
    network = Network(msgspec.json.decode(metadata[CARD_KEY], type=Card), session)
    _check_probes(network)
    return network


def _check_probes(network: Network) -> None:
    probes = network.card.probes
    probabilities, novelty = network.score(np.array(probes.features))
    if not (
        np.allclose(probabilities, probes.probabilities, atol=5e-3)
        and np.allclose(novelty, probes.novelty, rtol=1e-2, atol=1e-2)
    ):
        raise ValueError("its graph does not give the outputs stored with it")


def _check_features(network: Network, calibration: Calibration | None) -> None:
    """Take one hop from readings to scores, so that a model which cannot fails now and not on live data."""
    extractor, profile = network.extractor, network.card.profile
    memory = extractor.new_memory(calibration)
    blocks = extractor.blocks(np.zeros((1, profile.hop_rows, len(profile.signals))), memory)
    network.score(extractor.features(blocks, memory).rows[0])


def with_metadata(content: bytes, key: str, value: Card | Calibration) -> bytes:
    """A model file's bytes with one piece of metadata set."""
    import onnx  # slow to import, and needed only to write

    graph = onnx.load_from_string(content)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | {key: msgspec.json.encode(value).decode()})
    return bytes(graph.SerializeToString())


def save_model(content: bytes, path: Path) -> None:
    with replacing(path) as file:
        file.write(content)
