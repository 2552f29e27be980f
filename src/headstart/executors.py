"""The type of `search_corpus`'s `slurm` argument, where programs import it from."""

from headstart.infra.executors import SlurmSettings

__all__ = ["SlurmSettings"]
