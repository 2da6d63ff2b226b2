"""The running agent: CPU, throughput, latency, memory and start-up."""

import contextlib
import functools
import statistics
import time

import numpy as np

from benchmarks.speed import plants
from benchmarks.speed.contenders import UNITS, Agent, Peer
from benchmarks.speed.figures import Figure, in_turn
from benchmarks.speed.usage import cpu_seconds, peak_mebibytes, run_command

RATE = 1000  # messages a second: 100 units at 10 Hz
BURST = 30_000  # messages


@contextlib.contextmanager
def _warm(*makers):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(make()).warm_up() for make in makers]


def _cpu(contender, rounds, size, qos, rate):
    cpu, _, arrived = contender.measure(contender.messages(rounds, size), qos, rate)
    if arrived != rounds * size * UNITS:
        raise RuntimeError(f"{contender.name} took in {arrived} of {rounds * size * UNITS} samples")
    return (cpu,)


def cpu(folder, repeats):
    makers = (lambda: Agent(folder), Peer, lambda: Peer("aiomqtt"), lambda: Peer(same_model=True))
    with _warm(*makers) as contenders:
        for pace, rounds, rate in (("1,000 a second", 30, RATE), ("burst", 80, None)):
            for qos in (1, 0):
                jobs = [functools.partial(_cpu, each, rounds, 1, qos, rate) for each in contenders]
                (ours,), *others = in_turn(jobs, repeats)
                for peer, (theirs,), targets in zip(contenders[1:], others, ((2, 3), (), ()), strict=True):
                    what = f"CPU a message, {pace}, QoS {qos}"
                    yield Figure(what, ours, "µs", *targets, beside=peer.name, peer=theirs)


def batches(folder, repeats):
    """The slowest pace has no target: only two messages then share a step, and the ticks weigh as much."""
    with _warm(lambda: Agent(folder), Peer) as contenders:
        for pace, rounds, rate in (
            ("10 a second", 1, 10),
            ("100 a second", 2, 100),
            ("1,000 a second", 10, RATE),
            ("burst", 10, None),
        ):
            for qos in (1,) if rate in (10, 100) else (1, 0):
                jobs = [functools.partial(_cpu, each, rounds, 100, qos, rate) for each in contenders]
                (ours,), (theirs,) = in_turn(jobs, repeats)
                what = f"CPU a sample, 100 samples a message, {pace}, QoS {qos}"
                targets = () if rate == 10 else (2, 4)
                yield Figure(what, ours, "µs", *targets, beside=contenders[1].name, peer=theirs)


def burst(folder, repeats):
    """On mosquitto's default settings, which drop what a subscriber is too slow for."""
    with _warm(lambda: Agent(folder, broker_config=""), lambda: Peer(broker_config="")) as contenders:
        lost = dict.fromkeys(contenders, 0)

        def throughput(contender):
            _, rate, arrived = contender.measure(contender.messages(BURST // UNITS))
            lost[contender] += BURST - arrived
            return (rate,)

        (ours,), (theirs,) = in_turn([functools.partial(throughput, each) for each in contenders], repeats)
        agent, peer = contenders
        yield Figure("Burst at QoS 1", ours, "messages/s", 1, 2, peer.name, theirs, more_is_better=True)
        note = f"{peer.name} lost {lost[peer]:,}"
        yield Figure(f"Lost of {repeats * BURST:,} in bursts", lost[agent], "messages", 0, note=note)


def _alarm_delays(folder, seed, size, rate, rounds):
    """Each unit raises an alarm in a random one of its next `rounds` messages of `size` samples."""
    with Agent(folder, broker_config="") as agent:
        agent.units = [plants.Unit(number, faulty=True) for number in range(UNITS)]
        leads = np.random.default_rng(seed).integers(5, rounds * size - 5, UNITS).tolist()
        for unit, lead in zip(agent.units, leads, strict=True):
            agent.send([unit.message(plants.first_alarm(unit.number % plants.KINDS) - lead)])
        agent.received()
        firsts, mark = [unit.count for unit in agent.units], agent.rig.mark()
        sent = agent.send(agent.messages(rounds, size), rate=rate)
        agent.received()
        delays = []
        for message in agent.rig.client.messages[mark:]:
            if "/alarms/" in message.topic:
                number = int(message.json["unit"][1:])
                turn = (round(10 * (message.json["time"] - plants.START)) - firsts[number]) // size
                delays.append(1000 * (message.arrived - sent[turn * UNITS + number]))
    if len(delays) < UNITS:
        raise RuntimeError(f"only {len(delays)} of {UNITS} units raised an alarm")
    return delays


def latency(folder, repeats):
    for size, rate, rounds in ((1, RATE, 105), (100, 100, 9), (100, RATE, 9)):
        delays = [
            delay for seed in range(repeats) for delay in _alarm_delays(folder, seed, size, rate, rounds)
        ]
        what = f"Deciding sample to alarm, p99, {rate:,} messages a second, {size} in each"
        note = f"median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms of {len(delays)}"
        targets = (50, 25) if rate == RATE else ()  # sparser arrays wait for others, on purpose
        yield Figure(what, float(np.quantile(delays, 0.99)), "ms", *targets, note=note)


def memory(folder, _repeats):
    """Windows and incident buffers are full; then every unit streams, one sample a message."""
    for units, must, goal in ((100, 85, 75), (1000, 110, 90)):
        with Agent(folder, units) as agent:
            agent.warm_up(units, size=units // UNITS)
            for _ in range(5):
                agent.measure(agent.messages(10), rate=10 * units)
            note = f"online after {agent.start_up:.2f} s"
            yield Figure(
                f"Peak memory, {units:,} units", peak_mebibytes(agent.process), "MiB", must, goal, note=note
            )
    with _warm(Peer) as (peer,):
        yield Figure(f"Peak memory of {peer.name}", peak_mebibytes(peer.process), "MiB")


def start(folder, repeats):
    def start_up(units, models):
        with Agent(folder, units, **models) as agent:
            return (agent.start_up,)

    cases = {"both shipped models": (0, {"models": ["pemfc", "sofc"]}), "100 calibrated units": (UNITS, {})}
    jobs = [functools.partial(start_up, *case) for case in cases.values()]
    for name, (seconds,) in zip(cases, in_turn(jobs, repeats), strict=True):
        yield Figure(f"Start to online, {name}", seconds, "s", 1.5)
    ((wall, _, _),) = in_turn([lambda: run_command("--help")], repeats)
    yield Figure("--help", wall, "s", 0.2)
    with _warm(lambda: Agent(folder)) as (agent,):
        time.sleep(3)  # until the last diagnoses are out
        before = cpu_seconds(agent.process)
        time.sleep(5)
        yield Figure(
            "Idle CPU, 100 silent units", (cpu_seconds(agent.process) - before) / 5 * 100, "% of a core", 0.5
        )
