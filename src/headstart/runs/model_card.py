"""What an exported model's README says of the model itself: its base, its task, its markers and its scores."""

import re
from pathlib import Path

from headstart.infra.storage import write_text
from headstart.infra.text import code_span, listed
from headstart.runs.methods import model_in_words
from headstart.store.run_folder import RunFolder
from headstart.tasks.scoring import means
from headstart.training.methods import training_in_words


def without_citations(text: str) -> str:
    """Return the text for a reader who has no references.bib."""
    return re.sub(r" \[@[\w@; ]+\]", "", text)


def add_card(readme: Path, run: RunFolder, step: int | None) -> None:
    """Put the facts of a finished run under the title of its README. `step` is that of the weights, if named."""
    record, result = run.record(), run.result()
    assert result
    data, step = record.data, result.selected_step if step is None else step
    model = model_in_words(record.settings.model, record.origins, run.out)
    lines = [
        f"The model is {without_citations(model)}",
        f"- Task: {code_span(record.task)}"
        + f", scored as {code_span(data.name)}" * (data.name not in (record.task, "plain")),
        f"- Markers: {listed(map(code_span, data.markers), most=100) if data.markers else 'none'}",
    ]
    if steps := record.settings.steps(data):
        how = without_citations(training_in_words(record.settings.train, steps))
        rows = data.splits["train"].rows
        lines.append(
            f"- Trained on {rows:,} rows with seed {record.seed}, {how}. These are the weights of step {step:,}."
        )
    if step == result.selected_step:
        judged = {split: run.read_predictions(split) for split in run.evaluations()}
        scores = [
            (split, *each)
            for split in judged
            for each in means((one.example, two) for one, two in judged[split])
        ]
    else:
        scores = [
            (each.split, each.metric, each.tag, each.value, each.n)
            for each in run.curve()
            if each.step == step
        ]
    lines += [
        f"- {code_span(metric)} on {code_span(split)}: {value:.3f} ({count:,} rows)"
        for split, metric, tag, value, count in scores
        if metric in data.headline and not tag
    ]
    title, _, usage = readme.read_text(encoding="utf-8").partition("\n\n")
    write_text(readme, "\n\n".join([title, lines[0], "\n".join(lines[1:]), "## Using it", usage]))
