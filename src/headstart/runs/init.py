"""A run that starts from the weights of the run that its `init` names, in this study or in any folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.validation import Table
from headstart.models.description import saved_settings
from headstart.models.kinds import Kind
from headstart.models.settings import ModelSettings
from headstart.runs.met import files_met
from headstart.runs.run import Run
from headstart.store.records import RunRecord
from headstart.store.run_folder import RunFolder
from headstart.tasks.checks import Finding
from headstart.tasks.task import Splits

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel
    from headstart.runs.plan import Plan

_FIX = "Start from a run that had them, or from one with `pretrain`, which can spell any word."


class SecondStage(Run):
    """If the first stage is a run of the study, this one needs it."""

    needs: Sequence[Run]

    @property
    def first(self) -> RunFolder:
        """The folder of the first stage."""
        path, ran_in = self.spec.model_spec.init, self.spec.ran_in
        assert path
        moved = ran_in and path.is_relative_to(ran_in) and self.out.resolve() / path.relative_to(ran_in)
        return RunFolder(moved or path)

    def link(self, plan: "Plan") -> None:
        """Find the first stage among the study's runs."""
        self.needs = plan.runs_at(self.first.path)

    def check(self, plan: "Plan") -> Iterator[Finding]:
        """Refuse a first stage that is unfinished, damaged or of another shape, and check its vocabulary."""
        first, to_come = self.first, [run for run in plan.runs_at(self.first.path) if not run.is_trained()]
        if not to_come and not (first.result() and (first.path / RunRecord.FILE).exists()):
            raise InputError(
                f"init: {first.path} is no finished run, nor one of this study in this --out. Name a folder such as "
                "OUT/runs/TASK/MODEL/seed-0, relative to the study file."
            )
        if not (to_come[0].settings.keep_weights if to_come else first.model.is_dir()):
            raise InputError(
                f"init: the run in {first.path} has no weights. Train it with keep_weights = true."
            )
        if to_come:
            for each in to_come[0].spec.candidates or [to_come[0].spec]:
                self._check_shape(each.model_spec.written)
            return
        first.check_model()
        self._check_shape(saved_settings(first.model))
        if plan.may_load(self):
            from headstart.models.hardware import choose_device

            try:
                model = self.kind.load(first.model, choose_device("cpu"))
            except HeadstartError as error:
                raise InputError(f"init: {error}") from None
            yield self._vocabulary(model, plan.tasks[self.spec.task].splits)

    def _check_shape(self, theirs: Table) -> None:
        kind = self.kind
        ours, shape = kind.settings.model_dump(mode="json"), {"kind"}
        # A user's kind is known by its class, since the path to its file is relative to each study.
        if theirs["kind"].rpartition(":")[2] == ours["kind"].rpartition(":")[2]:
            theirs = kind.Settings.model_validate(theirs).model_dump(mode="json")
            shape = ours.keys() - ModelSettings.model_fields.keys() - kind.init_may_change
        if odd := [
            f"{key} is {theirs[key]!r} there and {ours[key]!r} here"
            for key in sorted(shape)
            if theirs[key] != ours[key]
        ]:
            raise InputError(
                f"init: the model in {self.first.path} has another shape: {'; '.join(odd)}. Make them equal."
            )

    def _vocabulary(self, model: "NeuralModel", splits: Splits) -> Finding:
        check, train = f"{self.spec.task}/{self.spec.model}: init", splits.get("train", ())
        if words := model.tokenizer.unwritable_words(train):
            return Finding(
                check,
                "fail",
                f"It cannot write {len(words):,} word(s) of train, such as {words[0]!r}. {_FIX}",
            )
        if words := model.tokenizer.unknown_words(train):
            return Finding(
                check, "warn", f"It cannot read {len(words):,} word(s) of train, such as {words[0]!r}. {_FIX}"
            )
        return Finding(check, "pass", "Its vocabulary covers train.")

    def record(self) -> RunRecord:
        """Add the hash of the first stage's weights. A finished run does not need them, if it names the same folder."""
        record = super().record()
        if not all(each.is_trained() for each in self.needs):
            found = {"init": "yet to be trained"}
        elif weights := self.first.weights_hash():
            found = {"init": weights}
        else:
            named = self.folder.record().settings.model if self.folder.has_work() else self.written.model
            found = {} if named["init"] == self.written.model["init"] else {"init": "missing"}
        return record.model_copy(update={"origins": record.origins | found})

    def learns_from(self) -> Iterator[Path]:
        """Add what the first stage met."""
        yield from super().learns_from()
        yield from files_met(self.first) if self.first.has_work() else ()

    def first_model(self, device: "torch.device") -> "NeuralModel":
        """Load the first stage's model."""
        model = self.kind.load(self.first.model, device).sized_for(splits := self.sizing_rows())
        if (finding := self._vocabulary(model, splits)).status == "fail":
            raise InputError(f"init: {finding.message}")
        return self.with_precision(model)

    @staticmethod
    def load_first(kind: Kind, folder: RunFolder, rows: Splits, device: "torch.device") -> "NeuralModel":
        """Find the first stage by its hash, since `init` is relative to a study file that may be elsewhere."""
        for first in map(RunFolder, folder.out.glob("runs/*/*/*/")):
            if first.weights_hash() == folder.record().origins["init"]:
                return kind.load(first.model, device)
        raise InputError(
            f"The run that it started from is not in {folder.out}. Join their folders with `merge`."
        )
