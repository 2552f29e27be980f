"""The tables of one task that say which rule each model chose, and what it does."""

from statistics import fmean
from typing import Any

from headstart.infra.text import listed
from headstart.report.table import Table
from headstart.report.tables import TaskTables
from headstart.report.verdicts import account, by_verdict, label, not_excluded
from headstart.report.wording import MISSING, decimal, percent
from headstart.tasks.rules.description import ALL
from headstart.tasks.rules.structures import CREDITED

_MOST_EDITS = {True: 3, False: 6}  # of one model on one split: for all rows, and by structure


class RuleTables(TaskTables):
    """Adds the verdicts, the rules and the edits."""

    def verdicts_by_model(self) -> dict[str, list[list[Any]]]:
        """Return each model's rows of the verdicts, grouped by what they say. Empty if none says anything."""
        models: dict[str, list[Any]] = {}
        for run in (runs := self.rows(self._all.verdicts)):
            models.setdefault(run.model, []).append(run)
        return {model: by_verdict(each) for model, each in models.items() if any(run.verdict for run in runs)}

    def verdicts(self) -> Table:
        """Return each model's verdicts, with the number of seeds that got each."""
        rows = [
            [
                model,
                label(runs[0]).lower(),
                runs[0].rule or MISSING,
                ", ".join(not_excluded(runs)) or MISSING,
                *(decimal(fmean(getattr(run, share) for run in runs)) for share in ("choice", "right")),
                f"{len(runs)} of {self._models[model].finished}" if self._models[model].seeded else MISSING,
            ]
            for model, groups in self.verdicts_by_model().items()
            for runs in groups
        ]
        header = ["model", "verdict", "rule", "not excluded", "choice", "wholly right", "seeds"]
        notes = [
            f"A run learned the task if its dev {each.metric} is at least {each.required}, copies aside."
            for each in self.rows(self._all.learning)[:1]
        ]
        if not self.rows(self._all.rule_shares):
            return self._table(
                "Verdicts", [*header[:2], "seeds"], [row[:2] + row[-1:] for row in rows], notes, 2
            )
        notes.append(
            "Choice is the share of rows with the choice of the rule, or of the correct rule if none is named. "
            f"A rule is credited at {CREDITED:.0%}. The correct rule also needs most rows of each structure."
        )
        return self._table("Verdicts", header, rows, notes, 4)

    def descriptions(self) -> Table:
        """Return what is said of each seed, for the models that have several."""
        rows = [
            [run.model, str(run.seed), str(account(self._all, [run]))]
            for run in self.rows(self._all.verdicts)
            if run.splits and self._models[run.model].finished > 1
        ]
        return self._table("Each seed in words", ["model", "seed", "description"], rows, [], 3)

    def rules(self) -> Table:
        """Return how often each model followed the correct rule and each rival, where the two differ."""
        found = self.rows(self._all.rule_shares)
        if not found:
            return Table("", [], [])
        rows = [
            [
                each.model,
                each.rival,
                f"{each.n:,}",
                *map(decimal, (each.right_choice, each.correct, each.rival_choice, each.followed)),
            ]
            for each in found
            if each.n
        ]
        rule = found[0].rule
        notes = [
            f"Shares of the rows of {found[0].splits} where {rule} and the rival differ. Means over seeds."
        ]
        if untested := [each.rival for each in found if not each.n]:
            notes.append(f"No row tests {listed(untested, 'or')}.")
        header = [
            "model",
            "rival",
            "rows",
            f"choice of {rule}",
            "whole output",
            "choice of the rival",
            "whole output",
        ]
        return self._table("Each rival against the correct rule", header, rows, notes, 2)

    def edits(self, split: str) -> Table:
        """Return each model's commonest edits, and the edit for each structure where that explains more."""
        groups: dict[tuple[str, bool], dict[tuple[str, str], list[float]]] = {}
        for each in self.rows(self._all.edits):
            if each.split == split:
                shares = groups.setdefault((each.model, each.structure == ALL), {})
                shares.setdefault((each.structure, each.edit), []).append(each.share)
        rows = [
            [model, *name, percent(fmean(shares)), str(len(shares))]
            for (model, overall), edits in groups.items()
            for name, shares in sorted(edits.items(), key=lambda each: -sum(each[1]))[: _MOST_EDITS[overall]]
        ]
        note = (
            "The share of a structure's outputs that the edit gives exactly, capitals and final punctuation aside. "
            "Edits are chosen on half of the rows and counted on the other half. A share is the mean of the seeds "
            "for which the edit was chosen. edits.csv has every seed's."
        )
        return self._table(
            f"Edits on {split}", ["model", "structure", "edit", "share", "seeds"], rows, [note], 3
        )
