"""What a recovery rule answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """Whether the law was recovered and a few words on why, above all if not. True when it was."""

    recovered: bool
    reason: str = ""

    def __bool__(self) -> bool:
        return self.recovered


RECOVERED = Verdict(True)
TIMED_OUT = Verdict(False, "judging timed out")
