"""Turns blocks of grid rows into a model's inputs, for many units at once."""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.baseline import Baseline
from fcwatch.features.glitches import no_glitches
from fcwatch.features.recipe import Calibration, Memory, Recipe
from fcwatch.features.sensors import NEVER, STUCK, Screened, SensorScreen
from fcwatch.features.signatures import Signatures, unrest
from fcwatch.features.spotlight import Glare
from fcwatch.features.streams import after, by_block, hold_last, since
from fcwatch.features.windows import Windows, compress
from fcwatch.profile import Profile


@dataclass(slots=True)
class Blocks:
    """One hop each. Every array is [unit, block, ...]."""

    readings: Floats
    """Each signal's mean."""
    latest: Floats
    """Each signal's last reading."""
    variables: Floats
    weights: Floats
    """The share of the block that can be used; 0 if the plant is stopped or a needed sensor has failed."""
    usable: Flags
    problems: Ints
    running: Flags
    blind: Flags
    """A sensor that nothing can stand in for has failed."""
    trust: Floats
    """From 0 to 1, as the slowest lag catches up with inputs that it did not see."""


@dataclass(slots=True)
class Features:
    """The windows that end with each block. Every array is [unit, block, ...]."""

    rows: Floats
    ready: Flags
    expected: Floats
    """Each output of a healthy plant."""
    means: Floats
    """[window, output]: the mean difference from that, from the shortest window on."""
    outside: Flags
    """Each input that is beyond its trained range."""
    strength: Floats | None
    misfit: Flags | None
    """These two are those of `Matches`, where the model has signatures."""
    glare: Floats | None
    """The length of the level and of the change in the `Spotlight`, the level without what a drifting sensor
    explains; NaN if a lost key may dim it."""


class Extractor:
    def __init__(self, profile: Profile, recipe: Recipe) -> None:
        self.profile, self.recipe = profile, recipe
        self.baseline = Baseline(profile, recipe.baseline)
        self.windows = Windows(profile)
        self.signatures = Signatures(recipe.signatures) if recipe.signatures else None
        names = list(profile.signals)
        is_input = np.array([signal.input for signal in profile.signals.values()])
        self.inputs, self.outputs = np.flatnonzero(is_input), np.flatnonzero(~is_input)
        self._shown = np.array([*range(len(self.inputs)), *recipe.context], dtype=np.int64)
        self._rows = profile.hop_rows
        self._settle = profile.hops(profile.settle) if profile.settle else 0
        self._longest_lag = profile.hops(max(profile.lags, default=0))
        self._running = np.array([names.index(name) for name in profile.running], dtype=np.int64)
        self._running_above = np.array(list(profile.running.values()))
        self._whitening = np.array(recipe.whitening)
        self._glare = Glare(self.windows, recipe.spotlight, self._whitening) if recipe.spotlight else None
        # A model of healthy data alone judges each output by itself, so any of them can be spared.
        groups = [[names[i] for i in self.outputs]] if recipe.kind == "healthy-only" else profile.redundant
        self._groups = np.array([[name in group for group in groups] for name in names], dtype=np.int64)
        self._needed = is_input | ~self._groups.any(axis=1)
        # A model of healthy data alone has only `anomaly`, whose hold outlasts a glitch.
        self._screen = SensorScreen(profile, self._needed, wary=recipe.kind != "healthy-only")

    @property
    def classified(self) -> slice:
        """The features that the classifier sees: the inputs and the signatures' evidence, if there is any."""
        return slice(self.windows.count * len(self.outputs) if self.signatures else 0, None)

    @property
    def described(self) -> slice:
        """The features by which a row is found to be novel: all but the evidence for particular faults."""
        windows = self.windows.count * len(self.outputs)
        return slice(0, windows + len(self._shown) + 1 if self.recipe.kind == "residual" else None)

    def new_memory(self, calibration: Calibration | None = None) -> Memory:
        """One unit's calibration, and its state before the first sample."""
        limits = (calibration or self.recipe).sensors
        no_correction = np.zeros((self.baseline.adjustable, len(self.outputs)))
        return self.blank_state() | {
            "correction": np.array([calibration.correction if calibration else no_correction]),
            "jump_limit": np.array([limits.jump]),
            "leap_limit": np.array([limits.leap]) / limits.jump,
            "stuck_limit": np.array([limits.stuck]),
        }

    def blank_state(self) -> Memory:
        signals = len(self.profile.signals)
        columns = len(self.outputs) + 1 + (self.signatures.width if self.signatures else 0)
        variables = len(self.inputs) * (1 + len(self.profile.lags))
        kept = len(self.outputs) + 1 + (variables if self.signatures else 0)
        state = {
            "reading": np.full(signals, np.nan),
            "change": np.zeros(signals),
            "still": np.zeros(signals, dtype=np.int64),
            "absent": np.zeros(signals, dtype=np.int32),
            "smooth": np.full(signals, NEVER),
            "glitches": no_glitches(signals),
            "spikes": np.zeros(signals),
            "spiking": np.zeros(signals, dtype=np.bool_),
            "lagged": np.full(len(self.inputs) * len(self.profile.lags), np.nan),
            "believed": np.full(len(self.inputs), np.nan),
            "steady": np.array(0),
            "unmisled": np.array(NEVER),
            "history": np.zeros((self.windows.history, kept), dtype=np.float32),
            "sums": np.zeros((self.windows.spans, columns)),
            "summed": np.array(0),
        }
        return {name: value[None] for name, value in state.items()}

    def blocks(self, readings: Floats, memory: Memory) -> Blocks:
        """Screen and average [unit, row, signal] grid rows. `memory` moves on past them."""
        screened = self._screen.screen(readings, memory)
        variables = self.baseline.variables(self._believed_inputs(screened, memory), memory)
        rows = by_block(screened.rows, self._rows).astype(np.float64)
        counts = rows.sum(axis=2)
        # A block with no good row still shows its last readings.
        shares = ((rows + 1e-12) / (counts + 1e-12 * self._rows)[..., None])[:, :, None]
        means = (shares @ by_block(screened.values, self._rows))[:, :, 0]
        variables = (shares @ by_block(variables, self._rows))[:, :, 0]

        usable, failed = screened.usable, screened.problems != 0
        running = self._is_running(means, failed & (screened.problems != STUCK))
        weights = counts * running / self._rows
        followed, blind = running, np.zeros_like(running)
        if not usable.all():
            unseen = self._lacks_needed(~usable)
            weights[unseen | np.isnan(variables).any(axis=2)] = 0
            followed, blind = running & usable[..., self.inputs].all(axis=2), unseen & failed.any(axis=2)
        # The lags are wrong for a while after the plant, its inputs or the whole stream were away.
        steady = since(~followed, memory["steady"])
        memory["steady"] = steady[:, -1]
        weights *= steady > self._settle
        self._wait_out_glitches(weights, screened.misled, memory)
        trust = np.minimum(steady / self._longest_lag, 1)
        latest = screened.values[:, self._rows - 1 :: self._rows].copy()
        return Blocks(means, latest, variables, weights, usable, screened.problems, running, blind, trust)

    def residuals(self, blocks: Blocks, memory: Memory) -> tuple[Floats, Floats, Floats]:
        """Each block's baseline terms, what a healthy plant would read, and the readings' difference."""
        terms = self.baseline.terms(np.where(np.isnan(blocks.variables), 0, blocks.variables))
        expected = self.baseline.predict(terms, memory["correction"])
        residuals = blocks.readings[..., self.outputs] - expected
        usable = blocks.usable[..., self.outputs]
        if not usable.all():
            self.baseline.stand_in(residuals, usable)
        residuals[np.isnan(residuals)] = 0
        return terms, expected, residuals

    def features(self, blocks: Blocks, memory: Memory) -> Features:
        terms, expected, kept = self.residuals(blocks, memory)
        if self.signatures:
            kept = np.concatenate([kept, terms[..., 1 : 1 + blocks.variables.shape[2]]], axis=2)
        sums, coverage = self.windows.sums(kept, blocks.weights, memory, self._columns)
        ready = self.windows.filled(coverage) & blocks.running & ~blocks.blind
        referenced = coverage[..., -1]
        means, coverage = self.windows.means(sums[..., : len(self.outputs)], coverage)
        strength = misfit = glare = None
        evidence = []
        if self.signatures:
            products = sums[..., len(self.outputs) :]
            matches = self.signatures.match(products, referenced, self.windows.longest)
            strength, misfit, evidence = matches.strength, matches.misfit, [matches.features]
            means[:, :, -1] = matches.change
        if self._glare:
            glare, spotlit = self._glare.measure(means, blocks.usable)
            evidence.append(spotlit)
        if self.recipe.kind == "raw":
            rows, ready = blocks.latest, blocks.usable.all(axis=2) & blocks.running & (blocks.weights > 0)
        else:
            rows = self._rows_of(blocks, means, coverage, evidence)
        ready &= np.isfinite(rows).all(axis=2)
        outside = self.baseline.outside(blocks.variables)
        return Features(rows, ready, expected, means, outside, strength, misfit, glare)

    def _rows_of(self, blocks: Blocks, means: Floats, coverage: Floats, evidence: list[Floats]) -> Floats:
        whitened = (means.transpose(0, 2, 1, 3) @ self._whitening).transpose(0, 2, 1, 3)
        if self.recipe.kind == "healthy-only":
            parts = [whitened * np.sqrt(coverage)[..., None]]
        else:
            load = blocks.variables[..., self._shown]
            parts = [compress(whitened, coverage), load, 2 * blocks.trust, *evidence]
        return np.concatenate([part.reshape(*means.shape[:2], -1) for part in parts], axis=2)

    def without_residuals(self, rows: Floats) -> Floats:
        """Feature rows as a plant that follows the baseline exactly would give them, at the same load."""
        return rows * (np.arange(rows.shape[1]) >= self.windows.count * len(self.outputs))

    def suddenness(self, rows: Floats) -> Floats:
        """The root mean square of each feature row's change from the reference; 0 if the profile has none."""
        if self.recipe.kind == "raw" or not self.windows.has_reference:
            return np.zeros(len(rows))
        end = self.windows.count * len(self.outputs)
        squares: Floats = (rows[:, end - len(self.outputs) : end] ** 2).mean(axis=1)
        return np.sqrt(squares)

    def blame(self, means: Floats) -> Floats:
        """Each output's part in how unusual these [window, output] residuals are, in the shortest window or
        the longest, whichever is more so. An output that follows the others has little."""
        parts = [
            residuals * (whitening @ (residuals @ whitening))
            for residuals, whitening in zip(
                means, self._whitening[: self.windows.longest_shown + 1], strict=False
            )
        ]
        return np.asarray(np.sqrt(np.abs(max(parts, key=np.sum))))

    def _believed_inputs(self, screened: Screened, memory: Memory) -> Floats:
        """The inputs without their spikes, which would stay in the lags after their own rows are left out."""
        inputs = screened.values[..., self.inputs]
        if not screened.trusted.all():
            believed = np.where(screened.trusted[..., self.inputs], inputs, np.nan)
            inputs = hold_last(after(memory["believed"], believed))[:, 1:]
        memory["believed"] = inputs[:, -1]
        return inputs

    def _wait_out_glitches(self, weights: Floats, misled: Flags | None, memory: Memory) -> None:
        """An input's glitch upsets only the quick lags, so it takes `settle` but leaves the trust alone."""
        if misled is not None or memory["unmisled"].min() <= self._settle:
            ended = np.zeros(weights.shape, np.bool_) if misled is None else np.asarray(misled.any(axis=2))
            unmisled = since(ended, memory["unmisled"])
            memory["unmisled"] = unmisled[:, -1]
            weights *= unmisled > self._settle

    def _columns(self, kept: Floats) -> Floats:
        """What the windows sum, from the residuals and the variables: both are [column, block]."""
        if not self.signatures:
            return kept
        residuals, variables = kept[: len(self.outputs)], kept[len(self.outputs) :].T
        terms, moving = self.baseline.terms(variables).T, unrest(variables, len(self.inputs))
        return np.concatenate([residuals, self.signatures.products(terms, residuals, moving)])

    def _is_running(self, means: Floats, lost: Flags) -> Flags:
        """Stopped is a claim too: it takes at least one working sensor, and none that disagrees."""
        if not len(self._running):
            return np.ones(means.shape[:2], dtype=np.bool_)
        readings, lost = means[..., self._running], lost[..., self._running]
        above = ((readings > self._running_above) & ~lost).any(axis=2)
        return np.asarray(above | (lost | np.isnan(readings)).all(axis=2))

    def _lacks_needed(self, unusable: Flags) -> Flags:
        too_few = (unusable @ self._groups * 2 > self._groups.sum(axis=0)).any(axis=2)
        lacking: Flags = unusable[..., self._needed].any(axis=2) | too_few
        return lacking
