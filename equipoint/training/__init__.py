"""Training: a job becomes stages, each stage becomes phases, and one loop runs them."""

from equipoint.training.run import train, warm_up
from equipoint.training.watcher import Watcher

__all__ = ["Watcher", "train", "warm_up"]
