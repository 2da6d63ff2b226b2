"""What can be learnt from healthy data with numpy alone, so that a gateway can calibrate."""

from collections.abc import Sequence

import numpy as np

from fcwatch.arrays import Flags, Floats
from fcwatch.features.algebra import ridge
from fcwatch.features.extractor import Blocks, Extractor
from fcwatch.features.pieces import pieces
from fcwatch.features.recipe import SensorLimits, Variety
from fcwatch.features.sensors import NEVER, lone_jumps, valid_ranges
from fcwatch.features.signatures import unrest
from fcwatch.profile import Profile

_NOISE_MULTIPLE = 8
_MEDIAN_TO_SIGMA = 1.483
_SHORTEST_STUCK = 10  # samples
_STUCK_MULTIPLE = 5
_HABIT, _HABIT_WINDOWS = 5, 120  # jumps, which take three pulses, within so many windows
_FREEDOMS = (1e-3, 3e-2, 1.0, 30.0)  # of each coefficient's variance between units
_DOUBT = 40  # twice the log-likelihood that each step must gain, since a few hard load steps can feign less


def running_stretches(profile: Profile, values: Floats, wanted: Flags) -> list[Floats]:
    """The unbroken runs of wanted [row, signal] rows in which the plant runs, with NaN for wild readings."""
    low, high = valid_ranges(profile)
    values = np.where((values >= low) & (values <= high), values, np.nan)
    if profile.running:
        columns = [list(profile.signals).index(name) for name in profile.running]
        wanted = wanted & (values[:, columns] > list(profile.running.values())).any(axis=1)
    edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
    return [values[start:end] for start, end in edges if end - start > 1]


def sensor_limits(
    profile: Profile, stretches: Sequence[Floats], faulty: Sequence[Floats] = ()
) -> SensorLimits:
    """How far each signal jumps and how long it rests, in [row, signal] stretches of a running plant.

    Pulses that come with a fault, in the `faulty` stretches, are no failure of the sensor either.
    """
    steps = [np.diff(stretch[~np.isnan(stretch).all(axis=1)], axis=0) for stretch in stretches]
    changes = np.concatenate(steps)
    jump = np.full(changes.shape[1], float(NEVER))
    stuck = []
    for signal, (change, spec) in enumerate(zip(changes.T, profile.signals.values(), strict=True)):
        moves = np.flatnonzero(change != 0)
        sizes = np.abs(change[moves])
        if np.isfinite(sizes).any():
            jump[signal] = _NOISE_MULTIPLE * _MEDIAN_TO_SIGMA * np.nanmedian(sizes)
        rests = np.diff(moves, prepend=-1, append=len(change))
        # An input that rests for long is a set-point some of the time, which the screen tells for itself.
        longest = np.quantile(rests, 0.999) if spec.input else rests.max()
        rows = max(_SHORTEST_STUCK, _STUCK_MULTIPLE * longest * (longest > 2))
        stuck.append(NEVER if longest > len(change) / 20 else int(np.ceil(rows / profile.hop_rows)))
    span = _HABIT_WINDOWS * profile.window_hops * profile.hop_rows
    habits = [_habitual(step / jump, span) for step in (*steps, *(np.diff(run, axis=0) for run in faulty))]
    jump *= np.maximum(1, 1.5 * np.max(habits, axis=0))
    leap = np.maximum(jump, 1.5 * np.nan_to_num(np.abs(changes)).max(axis=0, initial=0))
    return SensorLimits(jump.tolist(), stuck, leap.tolist())


def _habitual(changes: Floats, span: int) -> Floats:
    """The largest lone jump that each signal repeats within `span` rows, as a purge valve or a pump does.

    A glitch or two in the log must not widen a limit: the screen would then let such glitches through.
    """
    sizes = np.where(lone_jumps(changes), np.abs(changes), 0)
    parts = (sizes[start : start + span] for start in range(0, len(sizes) - _HABIT + 1, span))
    repeated = [np.sort(part, axis=0)[-_HABIT] for part in parts if part.any()]
    return np.asarray(np.max([np.zeros(sizes.shape[1]), *repeated], axis=0))


def fit_correction(extractor: Extractor, stretches: Sequence[Blocks]) -> tuple[Floats, Floats]:
    """Fit one unit's difference from the baseline. Also give that difference's mean, for each output."""
    fit, blank = extractor.recipe.baseline, extractor.new_memory()
    gram, moment = np.zeros((extractor.baseline.adjustable,) * 2), blank["correction"][0].copy()
    weighted = []
    for part in (piece for blocks in stretches for piece in pieces(extractor, blocks)):
        good = part.weights > 0
        terms, _, residuals = (array[good] for array in extractor.residuals(part, blank))
        design = extractor.baseline.adjusted(terms)
        gram += design.T @ design
        moment += design.T @ residuals
        if extractor.signatures:  # the few blocks after a load step would otherwise drown the many calm ones
            moving = unrest(part.variables[good], len(extractor.inputs))
            weighted.append(_weigh(design, residuals, extractor.signatures.precisions(terms[:, 1], moving)))
    count = gram[0, 0]
    if not fit.variety:
        return ridge(gram, moment, fit.calibration_ridge * count, free_offset=True), moment[0] / count
    if weighted:
        information, pull = (np.sum(parts, axis=0) for parts in zip(*weighted, strict=True))
    else:
        precision = np.linalg.inv(fit.variety.noise)
        information, pull = np.kron(gram, precision), (moment @ precision).ravel()
    return _likeliest(fit.variety, information, pull).reshape(moment.shape), moment[0] / count


def _weigh(design: Floats, residuals: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """The normal equations of a flattened [term, output] correction, where each block has its own noise."""
    pull = (design.T @ np.vecdot(precisions, residuals[:, None])).ravel()
    information = np.tensordot(design[:, :, None] * design[:, None], precisions, (0, 0))
    return information.swapaxes(1, 2).reshape(len(pull), -1), pull


def _likeliest(variety: Variety, information: Floats, pull: Floats) -> Floats:
    """The most probable correction, given its normal equations and how units differ.

    A unit unlike the studied ones needs freedom beyond their factors; it gets as much as its log supports
    (the largest marginal likelihood).
    """
    factors = np.array(variety.factors)
    spread = np.linalg.norm(factors, axis=0)
    studied = (factors / spread).T @ (factors / spread)
    information, pull = information * np.outer(spread, spread), pull * spread

    def attempt(freedom: float) -> tuple[float, Floats]:
        prior = studied + freedom * np.eye(len(spread))
        system = np.eye(len(spread)) + prior @ information
        amounts = np.linalg.solve(system, prior @ pull)
        doubt = _DOUBT * _FREEDOMS.index(freedom)
        return float(pull @ amounts - np.linalg.slogdet(system)[1] - doubt), amounts * spread

    return max(map(attempt, _FREEDOMS), key=lambda option: option[0])[1]
