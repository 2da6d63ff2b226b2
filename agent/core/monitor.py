"""Diagnoses any number of units: samples go into their tracks, and `step` gives the findings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from agent.core.finding import Finding
from agent.core.readings import usable_readings
from agent.core.track import Track
from agent.core.verdicts import Bench
from fcwatch.features.timeline import Stretch
from fcwatch.model import Model, Network
from fcwatch.profile import AlarmSettings

# Readings in one batch: enough to pay for numpy's calls, few enough to stay in the processor's cache.
_BATCH_CELLS = 32_768
_BATCH_UNITS = 32  # each brings its history, however few its readings


class Monitor:
    def __init__(self) -> None:
        self.windows = 0
        self._benches: dict[Network, Bench] = {}
        self._due: dict[Track, None] = {}
        self._urgent: set[Track] = set()

    @property
    def urgent(self) -> bool:
        """Whether a step could give a finding. Until then, hops may wait to be judged together.

        A step costs about as much for one hop as for thirty, and an alarm takes several hops to change.
        """
        return bool(self._urgent)

    def open(
        self,
        key: str,
        model: Model,
        overrides: Mapping[str, AlarmSettings] | None = None,
        active: Iterable[str] = (),
        held: bool = False,
    ) -> Track:
        """Start a unit. `active` are its conditions from before a restart, which end as any other does.

        `held` says that its source repeats unchanged values, so that no sensor is taken to be stuck.
        """
        if model.network not in self._benches:
            self._benches[model.network] = Bench(model.network)
        bench = self._benches[model.network]
        return Track(key, model, bench, overrides or {}, active, held, self._due, self._urgent)

    def close(self, track: Track) -> None:
        self._due.pop(track, None)
        self._urgent.discard(track)
        track.bench.leave(track.seat)
        if not track.bench.seated:
            del self._benches[track.model.network]

    def step(self) -> list[Finding]:
        """Judge every complete hop. Each unit's findings are in order."""
        findings: list[Finding] = []
        self._urgent.clear()
        while self._due:
            for (bench, rows), members in self._take().items():
                size = min(max(1, _BATCH_CELLS // len(members[0][1].cells)), _BATCH_UNITS)
                for start in range(0, len(members), size):
                    findings += _judge(bench, members[start : start + size])
                self.windows += len(members) * rows // bench.network.card.profile.hop_rows
        return findings

    def _take(self) -> dict[tuple[Bench, int], list[tuple[Track, Stretch]]]:
        """The next stretch of each unit that is due, grouped so that each group makes one array."""
        groups = defaultdict(list)
        for track in list(self._due):
            stretch = track.timeline.take(_BATCH_CELLS)
            if stretch.fresh:
                track.bench.restart(track.seat)
            groups[track.bench, len(stretch.ordinals)].append((track, stretch))
            if not track.timeline.due:
                del self._due[track]
        return groups


def _judge(bench: Bench, batch: list[tuple[Track, Stretch]]) -> list[Finding]:
    tracks, stretches = zip(*batch, strict=True)
    verdicts = bench.judge([track.seat for track in tracks], stretches)
    findings: list[Finding] = []
    for unit, (track, stretch) in enumerate(batch):
        findings += track.follow(verdicts, unit, stretch)
    readings = usable_readings(verdicts.blocks, (slice(None), -1))
    newest = verdicts.newest() if any(track.alarmed for track in tracks) else None
    for unit, track in enumerate(tracks):
        track.remember(readings, newest, unit)
    return findings
