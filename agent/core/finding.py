"""What diagnosis tells the alarm table."""

from dataclasses import dataclass

from fcwatch.messages import Action, Evidence


@dataclass(frozen=True, slots=True)
class Finding:
    """An alarm's condition has appeared, has new evidence, or has ended. Holds are already applied."""

    key: str
    alarm: str
    active: bool
    time: float
    confidence: float
    evidence: tuple[Evidence, ...]
    action: Action
