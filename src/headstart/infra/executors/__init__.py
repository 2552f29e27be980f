"""Run a function on many items: in this process, in worker processes, or on Slurm."""

from headstart.infra.executors.dispatch import execute
from headstart.infra.executors.slurm import SlurmSettings
from headstart.infra.executors.stopping import Interrupted, Stop, stop_requests

__all__ = ["Interrupted", "SlurmSettings", "Stop", "execute", "stop_requests"]
