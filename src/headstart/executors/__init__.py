"""Run a function on many items: in this process, in worker processes, or on Slurm."""

from headstart.executors.dispatch import execute
from headstart.executors.slurm import SlurmSettings
from headstart.executors.stopping import Interrupted, Stop, stop_requests

__all__ = ["Interrupted", "SlurmSettings", "Stop", "execute", "stop_requests"]
