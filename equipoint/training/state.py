"""What a job has done so far: its rows, its energy by step, and snapshots. A checkpoint is this, saved."""

import io
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from equipoint.common.arrays import Array

SNAPSHOT_ROWS, SNAPSHOT_COLUMNS = 1_000, 3
SNAPSHOT_SHARES = (0.0, 0.01, 0.05, 0.25)  # of all steps: most of the movement comes early. The end is added.
HISTORY_ROWS, HISTORY_GROWTH, HISTORY_GAP = 1_000, 1.3, 4
STATE_BYTES = 8 * (len(SNAPSHOT_SHARES) + 1) * SNAPSHOT_ROWS * SNAPSHOT_COLUMNS + 16 * HISTORY_ROWS + 8_000


@dataclass
class TrainingState:
    rows: Array  # (d, n): trained as far as the job has come, and the input from there on
    parameters: Array = field(default_factory=lambda: np.empty(0))  # of a phase that is under way
    legs: int = 0  # how many are done
    steps: int = 0
    trained: bool = False  # a phase that moved the rows was kept
    seconds: float = 0.0
    history: list[tuple[int, float]] = field(default_factory=list)
    snapshots: list[Array] = field(default_factory=list)
    snapshot_steps: list[int] = field(default_factory=list)

    def energy_due(self) -> bool:
        """Each entry of the history costs a sum over pairs, so they come ever further apart."""
        return not self.history or self.steps >= HISTORY_GROWTH * self.history[-1][0] + HISTORY_GAP

    def note(self, energy: float) -> None:
        self.history.append((self.steps, energy))

    def snapshot_due(self, planned_steps: int) -> bool:
        taken = len(self.snapshots)
        return taken < len(SNAPSHOT_SHARES) and self.steps >= max(taken, SNAPSHOT_SHARES[taken] * planned_steps)

    def snapshot(self, corner: Array) -> None:
        self.snapshots.append(corner)
        self.snapshot_steps.append(self.steps)

    def dump(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **{name: np.asarray(value) for name, value in vars(self).items()})
        return file.getvalue()

    @classmethod
    def load(cls, state: bytes) -> Self:
        with np.load(io.BytesIO(state), allow_pickle=False) as saved:
            names = ("legs", "steps", "trained", "seconds", "history", "snapshot_steps")
            plain = {name: saved[name].tolist() for name in names}
            return cls(saved["rows"], saved["parameters"], snapshots=list(saved["snapshots"]), **plain)
