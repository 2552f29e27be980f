"""`headstart report`: rebuild a study's results and report."""

import headstart
from headstart.cli.options import StudyOutput, show_results


def report(out: StudyOutput) -> None:
    """Rebuild the results and the report from saved predictions."""
    show_results(headstart.rebuild_report(out), out)
