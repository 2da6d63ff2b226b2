"""The genetic algorithm and the particle swarm that the PEMFC paper compares its bee colony with."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Literal

from fcwatch.arrays import Floats
from trainer.methods.colony import Optimum


def missing_package(name: str) -> str | None:
    """What to tell the user when a package of the `baselines` extra is absent."""
    if find_spec(name):
        return None
    return f"needs {name}; in fcwatch's source folder, run pip install '.[baselines]'"


def rival_search(
    name: Literal["GA", "PSO"],
    objective: Callable[[Floats], float],
    bounds: Floats,
    *,
    evaluations: int,
    seed: int,
) -> Optimum:
    """NiaPy's algorithm with its default operators and 20 individuals, stopped after `evaluations`."""
    from niapy.algorithms.basic import GeneticAlgorithm, ParticleSwarmAlgorithm
    from niapy.problems import Problem
    from niapy.task import Task

    visits: list[tuple[float, Floats]] = []

    class Objective(Problem):  # type: ignore[misc]
        def _evaluate(self, x: Floats) -> float:
            visits.append((objective(x), x.copy()))
            return visits[-1][0]

    algorithm = {"GA": GeneticAlgorithm, "PSO": ParticleSwarmAlgorithm}[name](population_size=20, seed=seed)
    algorithm.run(Task(Objective(len(bounds), bounds[:, 0], bounds[:, 1]), max_evals=evaluations))
    if algorithm.bad_run():  # off the main thread, NiaPy keeps an exception instead of raising it
        raise algorithm.exception
    best_value, best_point = min(visits, key=lambda visit: visit[0])
    # The colony reports after its first 10 visits, then after every 20.
    convergence = [min(value for value, _ in visits[:count]) for count in range(10, len(visits) + 1, 20)]
    return Optimum(best_point, best_value, convergence)
