"""Finds failed sensors before their readings can be mistaken for a failed plant.

- Missing or out of range: a block in which the signal has no valid reading, though the unit reported.
- Stuck: the very same reading for longer than training ever saw. An input may be a set-point, so it
  counts only if it was noisy until it froze.
- Spiking: repeated jumps out and soon back. A jump that other signals share is the plant.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.glitches import follow_glitches
from fcwatch.features.recipe import Memory
from fcwatch.features.streams import after, by_block, hold_last, low_pass, signals_outermost, since
from fcwatch.messages import Problem
from fcwatch.profile import Profile

PROBLEMS: tuple[Problem | None, ...] = (None, "missing", "out_of_range", "stuck", "spiking")
_MISSING, _OUT_OF_RANGE, STUCK, _SPIKING = 1, 2, 3, 4

NEVER = 10**12
_DROPOUT = 5  # samples in a row; fewer lost readings are only left out
_SPIKE_MEMORY = 30  # windows
_SPIKES = 2.2  # three within that memory; one or two are only left out
_LONGEST_GLITCH = 10  # samples, for which a real step is also held back
_PEAK = 4  # twice the limit, out and back
_QUICKENING = 3  # the most by which a real move grows from one sample to the next
_LARGEST = 1e15  # beyond any measurement, and still finite when squared in single precision


@dataclass(slots=True)
class Screened:
    values: Floats
    """[unit, row, signal]: the readings, with the last valid one in place of each invalid one."""
    trusted: Flags
    """[unit, row, signal]: the reading is valid, and no jump that could be a spike."""
    rows: Flags
    """[unit, row]: every usable signal has a trustworthy reading."""
    usable: Flags
    """[unit, block, signal]"""
    problems: Ints
    """[unit, block, signal]: an index into PROBLEMS."""
    misled: Flags | None
    """[unit, block, input]: a glitch has ended, which was too wide to be kept out of the lags."""


class _Jumps(NamedTuple):
    """Of [unit, row, signal] readings."""

    spikes: Flags
    """Where a spike or a wider glitch ends."""
    trusted: Flags
    settled: Flags
    """Trusted, and past the time in which it could prove to be a glitch."""
    misled: Flags | None = None


def valid_ranges(profile: Profile) -> Floats:
    """Each signal's lowest valid reading, then each one's highest."""
    return np.array([signal.range or (-_LARGEST, _LARGEST) for signal in profile.signals.values()]).T.copy()


def lone_jumps(changes: Floats) -> Flags:
    """Changes, in units of each signal's limit, that pass it while every other signal stays calm."""
    size = np.abs(changes)
    return (size > 1) & _alone(size > 0.5)


def _alone(flags: Flags) -> Flags:
    """Whether a row has the flag for just one signal."""
    alone: Flags = flags.sum(axis=-1, keepdims=True, dtype=np.int32) == 1
    return alone


class SensorScreen:
    def __init__(self, profile: Profile, needed: Flags, *, wary: bool) -> None:
        """`needed` marks the signals that no other can stand in for. `wary` leaves likely glitches out."""
        self._wary = wary
        signals = profile.signals.values()
        self._low, self._high = valid_ranges(profile)
        self._inputs = np.array([signal.input for signal in signals])
        self._input_columns = np.flatnonzero(self._inputs)
        self._rows = profile.hop_rows
        self._longest_glitch = min(_LONGEST_GLITCH, profile.window_hops * self._rows)
        self._noise_span = max(2, 10 // self._rows)
        # Spikes on the edge of the limit must not switch a stand-in on and off. A needed signal cannot wait.
        self._mended = np.where(needed, _SPIKES, _SPIKES - 1)
        self._spike_decay = float(np.exp(-1 / (_SPIKE_MEMORY * profile.window_hops)))

    def screen(self, readings: Floats, memory: Memory) -> Screened:
        readings = signals_outermost(readings)
        valid = (readings >= self._low) & (readings <= self._high)
        complete = bool(valid.all())
        values = after(memory["reading"], readings if complete else np.where(valid, readings, np.nan))
        if not complete:
            values = hold_last(values)
        changes = values[:, 1:] - values[:, :-1]
        changes[np.isnan(changes)] = 0
        changes /= memory["jump_limit"][:, None]
        changes = after(memory["change"], changes)
        memory["reading"], memory["change"] = values[:, -1], changes[:, -1]

        turns = changes[:, 1:] * changes[:, :-1]
        spikes, trusted, settled, misled = self._jumps(changes, turns, valid, memory)
        problems = self._stuck(changes[:, 1:], turns, values[:, 1:], memory) * STUCK
        usable = self._any(valid)
        absent = self._absent(usable, memory)
        if not complete:
            wild = ~valid & np.isfinite(readings)
            spikes |= wild & usable.repeat(self._rows, axis=1)
        if spikes.any() or memory["spikes"].any():
            problems[self._spiking(spikes, memory)] = _SPIKING
        if not complete:
            reported = self._any(np.isfinite(readings)).any(axis=2, keepdims=True)
            lost = np.where(self._any(wild), _OUT_OF_RANGE, _MISSING * absent)
            problems = np.where(usable, problems, lost) * reported
        usable &= problems == 0
        sound = (by_block(settled, self._rows) | ~usable[:, :, None]).all(axis=3)
        rows = np.asarray(sound & usable.any(axis=2, keepdims=True))
        return Screened(values[:, 1:], trusted, rows.reshape(len(rows), -1), usable, problems, misled)

    def _jumps(self, changes: Floats, turns: Floats, valid: Flags, memory: Memory) -> _Jumps:
        sizes = np.abs(changes)
        if sizes.max() <= 1 and not memory["glitches"][:, 1].any():
            return _Jumps(np.zeros_like(valid), valid, valid)
        # A lone jump may prove to be a spike, so its row is left out, unless it goes on from the last one.
        goes_on = turns > np.maximum(1, sizes[:, 1:] ** 2 / _QUICKENING)
        jumps = lone_jumps(sizes[:, 1:]) & ~goes_on
        away, widths, memory["glitches"] = follow_glitches(
            changes[:, 1:], jumps, memory["glitches"], self._longest_glitch
        )
        spikes, trusted = widths > 0, valid & ~jumps
        if self._rows > 1:  # a block can spare a row whose change the plant could not have made
            trusted &= (sizes[:, 1:] <= memory["leap_limit"][:, None]) | goes_on
        # A spike while the plant still answers an earlier step of its inputs.
        if turns.min() < -_PEAK and len(self._input_columns):
            moves = sizes[..., self._input_columns]  # a dead input has none, and only looks calm
            calm = np.asarray(((moves > 0) & (moves < 0.5)).all(axis=2, keepdims=True))
            peaks = turns < -_PEAK
            peaks &= calm[:, 1:] & calm[:, :-1] & _alone(peaks)
            spikes |= peaks
            by_block(trusted, self._rows)[:, :, :-1] &= ~by_block(peaks, self._rows)[:, :, 1:]
        misled = self._any(widths[..., self._input_columns] > 1) if spikes.any() else None
        return _Jumps(spikes, trusted, trusted & ~away if self._wary else trusted, misled)

    def _any(self, flags: Flags) -> Flags:
        found: Flags = by_block(flags, self._rows).any(axis=2)  # type: ignore[assignment]
        return found

    def _absent(self, usable: Flags, memory: Memory) -> Flags | bool:
        """Whether a signal with no reading in a block has been without one for long enough to be missing."""
        if self._rows >= _DROPOUT:
            return True
        blocks = since(usable, memory["absent"])
        memory["absent"] = blocks[:, -1]
        return blocks * self._rows >= _DROPOUT

    def _stuck(self, changes: Floats, turns: Floats, values: Floats, memory: Memory) -> Flags:
        still = since(self._any(changes != 0), memory["still"])
        smooth = since(self._any(turns < 0), memory["smooth"])
        memory["still"], memory["smooth"] = still[:, -1], smooth[:, -1]
        stuck: Flags = still >= memory["stuck_limit"][:, None]
        if stuck.any():
            # A meter cuts a shut valve's noise off at exactly zero.
            was_measured = (smooth - still <= self._noise_span) & (values[:, :: self._rows] != 0)
            stuck &= was_measured | ~self._inputs
        return stuck

    def _spiking(self, spikes: Flags, memory: Memory) -> Flags:
        decay = self._spike_decay
        level = low_pass(self._any(spikes) / (1 - decay), decay, memory["spikes"])
        memory["spikes"] = np.where(level[:, -1] > 1e-9, level[:, -1], 0)
        ago = since(level > _SPIKES, np.where(memory["spiking"], 0, NEVER))
        spiking: Flags = ago < since(level <= self._mended, np.where(memory["spiking"], NEVER, 0))
        memory["spiking"] = spiking[:, -1]
        return spiking
