"""L-BFGS and Adam, on NumPy arrays or torch tensors. Each yields after every evaluation, so one loop can drive both.

Vectors stay on their device. A step is one function there, after which the host reads a few dot products at once.
Small products use `dot`, which NumPy starts sooner than `@`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from equipoint.common.arrays import Scalar, Tensor, namespace
from equipoint.energy.backends.runners import Runner, eagerly
from equipoint.energy.pointwise import pointwise

Objective = Callable[[Tensor], tuple[Scalar, Tensor]]
Steps = Iterator[tuple[Tensor, float]]  # where the search stands, and the energy there

LEAST_MEMORY, MOST_MEMORY = 3, 16  # pairs of a step and its change of gradient
HISTORY_VALUES = 2**24  # that they may take together
LEAST_FLOAT32_LENGTH = 2_048
FLOAT32_GRADIENTS = 1e-9, 1e9  # whose squares stay in its range, even once they have fallen far
FIRST_MOVE = 1e-2  # of the fastest parameter, while no curvature is known
RECENT_ENERGIES = 10
SUFFICIENT_DECREASE = 1e-4  # Armijo's share of the decrease that the slope predicts
BACKTRACKS, LEAST_SHRINKAGE, MOST_SHRINKAGE = 12, 0.1, 0.5
MEAN_UPDATE, SQUARE_UPDATE = 0.1, 0.01  # Adam's 1 - β₁ and 1 - β₂
WARM_UP_STEPS, ADAM_EPSILON = 10, 1e-10
ENERGY, SLOPE = 0, 1  # among the numbers of a tried step


class _Curvature:
    """The last steps s and changes of gradient y, which cost two matrix-vector products a step.

    This is the compact form of Byrd, Nocedal and Schnabel (1994).
    """

    def __init__(self, gradient: Tensor, memory: int) -> None:
        self.xp = xp = namespace(gradient)
        self.memory, self.count, self.scale = memory, 0, 0.0
        # A long history's time goes to reading it. It only bends the direction, for which float32 is ample.
        in_range = FLOAT32_GRADIENTS[0] < float(abs(gradient).max()) < FLOAT32_GRADIENTS[1]
        real = xp.float32 if in_range and len(gradient) >= LEAST_FLOAT32_LENGTH else gradient.dtype
        self.rows = xp.zeros((2 * memory, len(gradient)), dtype=real, device=gradient.device)
        # Of the upper triangle of s yᵀ in the order of time, its inverse and its diagonal. Pairs take slots in turn.
        self.inverse, self.diagonal = np.zeros((memory, memory)), np.zeros(memory)
        self.yy = np.zeros((memory, memory))
        self.dots = np.zeros(2 * memory)  # of the rows with the current gradient

    def learn(self, step: Tensor, change: Tensor, gradient: Tensor, numbers: Sequence[float]) -> None:
        """`numbers` are those of `_try_step`."""
        _, slope, curvature, size, *foreseen = numbers
        memory, slot = self.memory, self.count % self.memory
        usable = curvature > 0 and size > 0
        if usable:
            self.rows[slot], self.rows[memory + slot] = step, change
        dots = np.asarray(foreseen[1:] if foreseen else _dots(self.rows, gradient), float)
        if usable:
            if foreseen:  # before this pair took its slot
                dots[slot], dots[memory + slot] = slope + curvature, foreseen[0]
            with_change = dots - self.dots  # a dot with y is the difference of two dots with gradients
            with_change[memory + slot] = size
            self.yy[slot] = self.yy[:, slot] = with_change[memory:]
            self.inverse[slot] = 0  # forgets the oldest pair, whose column holds nothing else
            self.inverse[:, slot] = self.inverse.dot(with_change[:memory]) / -curvature
            self.inverse[slot, slot], self.diagonal[slot] = 1 / curvature, curvature
            self.count, self.scale = self.count + 1, curvature / size
        self.dots = dots

    def direction(self, gradient: Tensor) -> Tensor:
        inner = self.inverse.dot(self.dots[: self.memory])
        outer = self.scale * (self.dots[self.memory :] - self.yy.dot(inner)) - self.diagonal * inner
        mix = np.concatenate([outer.dot(self.inverse), self.scale * inner])
        direction = gradient * -self.scale
        direction += self.xp.asarray(mix, dtype=self.rows.dtype, device=self.rows.device) @ self.rows
        return direction


def _dots(rows: Tensor, gradient: Tensor) -> Tensor:
    return rows @ namespace(rows).asarray(gradient, dtype=rows.dtype)


def _try_step(objective: Objective, rows: Tensor, vectors: Sequence[Tensor]) -> tuple[list[Tensor], list[Scalar]]:
    parameters, gradient, step = vectors
    trial = parameters + step
    energy, trial_gradient = objective(trial)
    change = trial_gradient - gradient
    numbers = [energy, step.dot(gradient), step.dot(change), change.dot(change)]
    if not isinstance(rows, np.ndarray):  # a GPU foresees the dots that a taken step needs, to spare a second read
        numbers += [change.dot(trial_gradient), *_dots(rows, trial_gradient).double()]
    return [trial, trial_gradient, change], numbers


def lbfgs(objective: Objective, parameters: Tensor, floor: float, runner: Runner = eagerly) -> Steps:
    """Descend until the energy reaches `floor`, or no step lowers it.

    A step need only beat the worst of the last few energies, which carries points over the kinks where they cross.
    That is the nonmonotone line search of Grippo, Lampariello and Lucidi (1986).
    """
    memory = min(MOST_MEMORY, max(LEAST_MEMORY, HISTORY_VALUES // (2 * len(parameters))))
    unread, gradient = objective(parameters)
    energy = float(unread)
    yield parameters, energy
    curvature = _Curvature(gradient, memory)
    try_step = runner(partial(_try_step, objective, curvature.rows))
    recent = deque([energy], RECENT_ENERGIES)
    while energy > floor:
        if curvature.count:
            direction = curvature.direction(gradient)
        elif (steepest := float(abs(gradient).max())) > 0:
            direction = gradient * (-FIRST_MOVE / steepest)
        else:
            return
        length, taken = 1.0, False
        for _ in range(BACKTRACKS):
            step = direction if length == 1 else length * direction
            (trial, trial_gradient, change), numbers = try_step((parameters, gradient, step))
            if length == 1:
                slope = numbers[SLOPE]
            if not slope < 0:
                break
            rise = numbers[ENERGY] - energy
            if taken := rise < SUFFICIENT_DECREASE * length * slope + max(recent) - energy:
                curvature.learn(step, change, trial_gradient, numbers)
                parameters, energy, gradient = trial, numbers[ENERGY], trial_gradient
                recent.append(energy)
                yield parameters, energy
                break
            length *= _shrinkage(slope * length, rise)
            yield parameters, energy
        if not taken:  # no step along this direction helps: forget the curvature, or give up if there is none
            if not curvature.count:
                return
            curvature = _Curvature(gradient, memory)
            try_step = runner(partial(_try_step, objective, curvature.rows))


def _shrinkage(predicted: float, rise: float) -> float:
    """To the lowest point of the parabola through the change that the slope `predicted` and the actual `rise`."""
    if not rise < math.inf:
        return LEAST_SHRINKAGE
    return min(MOST_SHRINKAGE, max(LEAST_SHRINKAGE, -predicted / (2 * (rise - predicted))))


@pointwise(results=3)
def _adam_step(
    parameter: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, scale: Scalar, rate: Scalar
) -> tuple[Tensor, Tensor, Tensor]:
    gradient = scale * gradient
    mean = mean + MEAN_UPDATE * (gradient - mean)
    square = square + SQUARE_UPDATE * (gradient * gradient - square)
    return parameter - rate * mean / (square.sqrt() + ADAM_EPSILON), mean, square


def _follow_gradient(objective: Objective, vectors: Sequence[Tensor], rate: Scalar) -> tuple[Tensor, list[Scalar]]:
    parameters, mean, square = vectors
    energy, gradient = objective(parameters)
    norm = namespace(gradient).linalg.norm(gradient)
    norm = float(norm) if isinstance(gradient, np.ndarray) else norm.double()
    return _adam_step(parameters, mean, square, gradient, 1 / (norm + (norm == 0)), rate), [energy]


def adam(objective: Objective, parameters: Tensor, rates: Iterator[float], runner: Runner = eagerly) -> Steps:
    """Adam (Kingma and Ba, 2015), one step for each rate.

    The gradient's scale is taken out, since energies fall by many powers of ten.
    """
    mean, square = 0 * parameters, 0 * parameters
    follow_gradient = runner(partial(_follow_gradient, objective))
    for count, rate in enumerate(rates, 1):
        warm_up = min(1.0, count / WARM_UP_STEPS)
        unbiased = warm_up * math.sqrt(1 - (1 - SQUARE_UPDATE) ** count) / (1 - (1 - MEAN_UPDATE) ** count)
        after, (energy,) = follow_gradient((parameters, mean, square), rate * unbiased)
        yield parameters, energy
        parameters, mean, square = after
