"""Reads what each of a simulator's experiments did to the residuals."""

from dataclasses import dataclass

from fcwatch.arrays import Floats
from fcwatch.features.extractor import Blocks, Extractor
from fcwatch.features.pieces import cut
from fcwatch.features.signatures import unrest
from trainer.cases import Case
from trainer.course import Course


@dataclass(frozen=True)
class Effect:
    """Every array is [block, ...]."""

    terms: Floats
    residuals: Floats
    unrest: Floats


def effect(
    extractor: Extractor, course: Course, case: Case, twin: Case | None = None, step: int = 1
) -> Effect:
    """A run's residuals, less those of its `twin`: the same run without the cause that is studied.

    Only every `step`-th block is taken.
    """

    def blocks_of(run: Case) -> Blocks:
        (part,) = course.passages(run)
        blocks: Blocks = cut(part.blocks, slice(None, None, step))
        return blocks

    blocks, blank = blocks_of(case), extractor.new_memory()
    terms, _, residuals = extractor.residuals(blocks, blank)
    good = blocks.weights > 0
    if twin:
        plain = blocks_of(twin)
        residuals -= extractor.residuals(plain, blank)[2]
        good &= plain.weights > 0
    return Effect(terms[good], residuals[good], unrest(blocks.variables[good], len(extractor.inputs)))
