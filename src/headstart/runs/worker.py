"""Carrying out one run, in whichever process it lands: claim its folder, train, evaluate."""

import errno
import platform
import shutil
from contextlib import suppress

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Interrupted, stop_requests
from headstart.infra.fingerprints import fingerprint
from headstart.infra.user_code import errors_in
from headstart.models.kinds import Kind
from headstart.runs.assignment import Assignment
from headstart.runs.continuing import missing_splits, settings_record
from headstart.runs.ensembles import gather, load_ensemble
from headstart.runs.evaluate import evaluate_splits, save_predictions, with_forced_choice
from headstart.store import changes
from headstart.store.records import HardwareRecord
from headstart.store.run_folder import RunFolder


def is_done(assignment: Assignment) -> bool:
    """Return whether the run is finished and has been evaluated on every split."""
    return not missing_splits(assignment.folder, assignment.data)


def work(assignment: Assignment) -> None:
    """Do what is left of a run, unless another process holds it."""
    with stop_requests() as stop:
        while not is_done(assignment):
            stop.check()
            with assignment.folder.claim() as claimed:
                if claimed and not is_done(assignment):
                    _attempt(assignment, Monitor(assignment.spec.label, stop, assignment.bar))
            if not assignment.wait:
                return


def _attempt(assignment: Assignment, monitor: Monitor) -> None:
    run, model = assignment.folder, assignment.spec.model_spec
    _refuse_changes_since_the_check(assignment)
    try:
        run.note(failure=None)
        with errors_in(model.kind):
            kind = model.open().pinned_to(assignment.origins)
            if assignment.spec.members:
                _run_ensemble(assignment, kind, monitor)
            else:
                (_run_neural if kind.neural else _run_untrained)(assignment, kind, monitor)
    except Interrupted:
        raise
    except Exception as error:
        reason = _explain(error, run)
        with suppress(OSError):
            run.note(failure=reason or f"{type(error).__name__}: {error}")
        if reason:
            raise HeadstartError(reason) from error
        raise


def _refuse_changes_since_the_check(assignment: Assignment) -> None:
    """While the run waited, another process may have begun it, or the user may have edited its code."""
    run, spec = assignment.folder, assignment.spec
    files = {key: fingerprint(code) for key, code in spec.model_spec.code.items() if isinstance(code, str)}
    if changes.changed_origins(assignment.origins, files):
        raise HeadstartError(
            f"The code of {spec.model} was edited after the study began. Run the study again."
        )
    if run.has_work():
        record = run.record()
        found = changes.changed_settings(record.settings, settings_record(spec))
        found += changes.changed_origins(record.origins, assignment.origins)
        changes.refuse(run, found + changes.changed_data(run, assignment.data))


def _run_neural(assignment: Assignment, kind: Kind, monitor: Monitor) -> None:
    from headstart.models.hardware import choose_device, set_precision, tuned
    from headstart.runs.train import begin, train, untrained_model

    run, settings = assignment.folder, assignment.spec.train
    device, result, known = choose_device(settings.device), run.result(), None
    with tuned(device, settings.threads):
        if result and assignment.spec.source.minimal_pairs:
            model = untrained_model(assignment, kind, device)
        elif result:
            model = kind.load(run.model, device)
            set_precision(model.network, run.record().hardware.precision)
        else:
            model = begin(assignment, kind, device)
            if settings.max_steps != 0:
                trained = train(assignment, kind, model, monitor)
                result, known = trained.result, trained.predictions
            if settings.keep_weights:
                kind.save(model, run.model)
        predictions = evaluate_splits(assignment, kind, model, monitor, known or {})
        if settings.forced_choice and model.can_score:
            unchanged = not (result and result.selected_step)
            predictions = with_forced_choice(
                predictions,
                model,
                lambda: model if unchanged else untrained_model(assignment, kind, device),
                monitor,
            )
    save_predictions(assignment, predictions, result)


def _run_ensemble(assignment: Assignment, kind: Kind, monitor: Monitor) -> None:
    from headstart.models.hardware import choose_device, describe_hardware, tuned

    run, settings = assignment.folder, assignment.spec.train
    device, finished = choose_device(settings.device), run.result()
    made_of = (
        {} if finished else gather(assignment.member_folders, assignment.spec.model_spec.written, run.model)
    )
    with tuned(device, settings.threads):
        model = load_ensemble(run.model, device)
        if not finished:
            hardware = HardwareRecord.model_validate(describe_hardware(model.members[0].network))
            run.begin(assignment.record(kind, hardware).model_copy(update=made_of))
        predictions = evaluate_splits(assignment, kind, model, monitor, {})
    if not (finished or settings.keep_weights):
        shutil.rmtree(run.model)
    save_predictions(assignment, predictions, None)


def _run_untrained(assignment: Assignment, kind: Kind, monitor: Monitor) -> None:
    if not assignment.folder.result():
        hardware = HardwareRecord(device="cpu", platform=platform.platform(), threads=1, precision="fp32")
        assignment.folder.begin(assignment.record(kind, hardware))
    save_predictions(assignment, evaluate_splits(assignment, kind, kind.open(), monitor, {}), None)


def _explain(error: Exception, run: RunFolder) -> str | None:
    if isinstance(error, MemoryError) or any(
        text in str(error) for text in ("out of memory", "can't allocate memory")
    ):
        return "Out of memory. Lower train.micro_batch_size or train.eval_batch_size, and run again."
    if isinstance(error, HeadstartError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {run.path} is full. The last checkpoint is kept: free some space and run again."
    return None
