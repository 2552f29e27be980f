"""The stage that evaluates a run's model on whole splits, and saves the predictions."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from headstart.evaluation.forced_choice import LogProbs, choices, score_choices, without_source
from headstart.evaluation.pairs import prefer
from headstart.evaluation.predictions import predict
from headstart.evaluation.progress import Monitor
from headstart.models.kinds import Kind
from headstart.models.model import Model
from headstart.runs.assignment import Assignment
from headstart.runs.continuing import missing_splits
from headstart.store.records import EvalRecord, ResultRecord
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import Predicted, judge, means, signature
from headstart.training.curve import CurveFile

Predictions = Mapping[str, list[Predicted]]


def evaluate_splits(
    assignment: Assignment, kind: Kind, model: Model, monitor: Monitor, known: Predictions
) -> Predictions:
    """Return the predictions for the splits that the run lacks. `known` ones are not made again."""
    size = assignment.spec.train.eval_batch_size
    found, pairs = {}, open_task(assignment.spec.source.use).minimal_pairs
    for split, rows in assignment.rows(kind, missing_splits(assignment.folder, assignment.data)).items():
        found[split] = known.get(split, [])
        if len(found[split]) < len(rows):
            with monitor.progress(split, len(rows)) as done:
                found[split] = (
                    prefer(model, rows, done)
                    if pairs
                    else predict(model.with_room_for(rows), rows, size, done)
                )
    return found


def with_forced_choice(
    predictions: Predictions, model: Model, untrained: Callable[[], Model], monitor: Monitor
) -> Predictions:
    """Add the log-probabilities of the competing outputs: under the model, and under its two controls.

    The controls are the model before training, and that model without the source. They show how much of a
    preference comes from fluency alone.
    """
    found = dict(predictions)

    def score(scorer: Model, split: str, examples: Sequence[Example]) -> list[LogProbs]:
        with monitor.progress(
            f"forced choice on {split}", sum(len(choices(each)) for each in examples)
        ) as done:
            return score_choices(scorer, examples, done)

    contested = [split for split, rows in found.items() if any(choices(each.example) for each in rows)]
    control = untrained() if contested else model
    for split in contested:
        examples = [each.example for each in found[split]]
        own = score(model, split, examples)
        before = own if control is model else score(control, split, examples)
        blind = score(control, split, without_source(examples))
        found[split] = [
            dataclasses.replace(each, log_probs=one, controls={"untrained": two, "no_source": three})
            if one
            else each
            for each, one, two, three in zip(found[split], own, before, blind, strict=True)
        ]
    return found


def save_predictions(assignment: Assignment, predictions: Predictions, result: ResultRecord | None) -> None:
    """Score and write the predictions, and finish the run if it is unfinished.

    `result` is None for a model that took no steps. Its curves are then the scores of these predictions,
    except in an ensemble, where a score at step 0 would look like that of untrained models.
    """
    run, task = assignment.folder, open_task(assignment.spec.source.use)
    first, hashes, points = run.record().data.splits, {}, []
    for split, predicted in predictions.items():
        judged = [(each, judge(task, each)) for each in predicted]
        digest = run.write_predictions(split, judged)
        if split in first:
            hashes[split] = digest
            points += [(0, split, *score) for score in means((one.example, two) for one, two in judged)]
        else:
            added = EvalRecord(
                data=assignment.data.splits[split], signature=signature(task), predictions=digest
            )
            run.add_evaluation(split, added)
    if not run.result():
        result = result or ResultRecord(
            steps=0,
            selected_step=0,
            curve_bytes=CurveFile(run.curve_path).write([] if assignment.spec.members else points),
        )
        run.finish(result.model_copy(update={"predictions": hashes}))
