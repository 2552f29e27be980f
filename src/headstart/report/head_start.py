"""The table of head starts."""

from collections.abc import Iterator

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.analysis.head_start import CEILING, FLOOR
from headstart.analysis.statistics import MIN_SEEDS
from headstart.report.table import Table
from headstart.report.wording import MISSING, decimal, examples_estimate, examples_interval

STEPS_VARY = (
    "the number of steps also changed with train_size, so this mixes more examples with longer training. "
    "Set max_steps to hold it fixed."
)


def head_start_tables(conclusions: Conclusions) -> Iterator[tuple[str, Table]]:
    """Yield the name and the table of each sweep of `train_size` that has a baseline or a control."""
    for sweep, frame in groups_of(conclusions.head_starts, "sweep").items():
        starts = list(rows_of(frame))
        rows = [
            [each.model, each.against, each.split, f"{each.size:,}", decimal(each.score)]
            + (
                [f"({each.limit})", MISSING]
                if each.limit
                else [examples_estimate(each), examples_interval(each)]
            )
            for each in starts
        ]
        notes = [
            "How many examples the baseline needs to match each score. Intervals resample items and seeds."
        ]
        if any(each.few_seeds for each in starts):
            notes.append(f"With fewer than {MIN_SEEDS} seeds, the numbers are about these runs only.")
        if any(each.limit for each in starts):
            notes.append(
                f"There is no number at the floor (a score of {FLOOR} or less) or at the ceiling (both models reach "
                f"{CEILING} with that many examples), where more examples cannot show in the score."
            )
        if any(each.steps_vary for each in starts):
            notes.append(f"Warning: {STEPS_VARY}")
        notes += dict.fromkeys(caveat for each in starts for caveat in each.caveats)
        header = [
            "model",
            "baseline",
            "split",
            "examples",
            starts[0].metric,
            "baseline needs",
            "95% interval",
        ]
        yield sweep, Table(f"{sweep}: the head start", header, rows, notes, text_columns=3)
