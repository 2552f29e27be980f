"""Keep the manual's results in docs/results/STUDY.csv, and rebuild its tables and figures from those files.

    python -m tools.results add STUDY FOLDER... --commit 1a2b3c4 --hardware "AMD EPYC" --deviation "no GloVe"
    python -m tools.results build

A page asks for a table with a pair of comments, and `build` fills in what stands between them:

    <!-- results STUDY: test exact_match, gen main_aux -->
    <!-- end -->

The table has the runs with the first score, which gets a column of its seeds. Published figures stand to the right
of their scores. `<!-- figure STUDY: test exact_match -->` asks for a figure.

`add` also keeps a folder's head starts in STUDY.worth.csv and its probes in STUDY.probes.csv. In place of a folder it
takes the CSV that `headstart probe` prints for a treebank. A page shows them with these:

    <!-- worth STUDY.worth: test exact_match -->
    <!-- probes STUDY.probes: gen -->
    <!-- layers STUDY.probes: question-en, gen -->

With `--curve "gen main_aux"` it keeps that score's curves in STUDY.curves.csv. Published figures follow as step=value:

    <!-- curves STUDY.curves: gen main_aux, 9000=0.45 -->
"""

import argparse
import re
import tomllib
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from headstart.api.results import read_results
from headstart.report.canvas import drawing, render
from headstart.report.table import Table
from headstart.study.file import shipped_studies
from tools import measures

ROOT = Path(__file__).parents[1]
RUN = ["task", "model", "seed"]
BLOCK = re.compile(
    r"(<!-- (results|figure|worth|probes|layers|curves) (\S+): (.+?) -->\n).*?(<!-- end -->)", re.DOTALL
)


def read(study, root=ROOT):
    return pd.read_csv(root / f"docs/results/{study}.csv", dtype={"commit": str}, keep_default_na=False)


def _metric(score):
    return f"{score.tag} {score.metric}" if score.tag else score.metric


def add(study, folders, commit, hardware, deviation, root=ROOT, tags=(), curve=None):
    """Add the finished runs of these output folders. They replace earlier rows of the same runs."""
    for folder in map(Path, folders):
        if folder.suffix == ".csv":
            _keep(f"{study}.probes", pd.read_csv(folder).round(4).assign(commit=commit), root)
            continue
        results = read_results(folder)
        for name, rows in measures.of(results, curve).items():
            _keep(f"{study}.{name}", rows.round(4).assign(commit=commit), root)
        verdicts = {
            (row.task, row.model, str(row.seed)): row.verdict
            for row in results.frame("verdicts").itertuples()
        }
        frames = [
            pd.DataFrame(
                [
                    (run.task, run.model, run.seed, split, _metric(each), each.value, each.n)
                    for each in scores
                    if not each.tag or each.tag in tags
                ],
                columns=[*RUN, "split", "metric", "value", "n"],
            ).assign(
                steps=run.record["steps"],
                verdict=verdicts.get((run.task, run.model, str(run.seed)), ""),
                caveat=run.record["caveat"],
                commit=commit,
                hardware="{}; threads: {threads}; {precision}".format(hardware, **run.record["hardware"]),
                deviation=deviation,
            )
            for run in results.runs
            for split, scores in run.scores.items()
        ]
        _keep(study, pd.concat(frames), root)


def _keep(name, rows, root):
    path, run = root / f"docs/results/{name}.csv", [key for key in RUN if key in rows]
    if path.exists():
        old = read(name, root)
        rows = pd.concat([old[~old.set_index(run).index.isin(rows.set_index(run).index)], rows])
    if len(rows):
        rows.to_csv(path, index=False, lineterminator="\n")


def _published(study):
    examples = {file.stem: file for file in (ROOT / "examples/published").glob("*.toml")}
    file = (examples | shipped_studies()).get(study)
    return tomllib.loads(file.read_text(encoding="utf-8")).get("published", {}) if file else {}


def _models(rows):
    """Yield each task and model with its rows, in the order of their first appearance."""
    for task, of_task in rows.groupby("task", sort=False):
        for model, of_model in of_task.groupby("model", sort=False):
            yield task, model, of_model.sort_values("seed", kind="stable")


def _values(rows, score):
    return rows.loc[rows["split"] + " " + rows["metric"] == score, "value"]


def _runs_with(rows, score):
    runs = rows.set_index(RUN).index
    return rows[runs.isin(runs[rows["split"] + " " + rows["metric"] == score])]


def _score_cells(values, published, with_seeds):
    cells = {"mean": f"{values.mean():.3f}" if len(values) else ""}
    if with_seeds:
        cells["median"] = f"{values.median():.3f}" if len(values) >= 5 else ""
        cells["each seed"] = ", ".join(f"{value:.3f}" for value in values) if len(values) > 1 else ""
    return cells | {"published": "" if published is None else f"{published:.3f}"}


def table(study, rows, scores):
    rows, published, lines, notes = _runs_with(rows, scores[0]), _published(study), [], {}
    for task, model, runs in _models(rows):
        figures = published.get(task, {}).get(model, {})
        verdicts = runs.drop_duplicates("seed")["verdict"].value_counts().drop("", errors="ignore")
        line = {
            ("task", ""): task,
            ("model", ""): model,
            ("verdicts", ""): ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()),
            ("seeds", ""): str(runs["seed"].nunique()),
        }
        for score in scores:
            cells = _score_cells(_values(runs, score), figures.get(score), score == scores[0])
            line |= {(score if name == "mean" else name, score): cell for name, cell in cells.items()}
        lines.append(line)
        notes |= {f"{model} {caveat}.": None for caveat in runs["caveat"] if caveat}
    for deviation, runs in rows[rows["deviation"] != ""].groupby("deviation", sort=False):
        which = "" if len(runs) == len(rows) else f" of {', '.join(runs['model'].unique())}"
        notes[f"Deviations{which}: {deviation}."] = None
    notes[_provenance(rows)] = None
    columns = [column for column in lines[0] if any(line[column] for line in lines)]
    header, cells = [name for name, _ in columns], [[line[column] for column in columns] for line in lines]
    return Table("", header, cells, [" ".join(notes)], text_columns=header.index("seeds")).markdown()


def _provenance(rows):
    """Name each commit, processor and precision once. The study's file has each run's own, and its threads."""
    hardware = rows["hardware"].str.split("; ")
    processors, precisions = (" and ".join(hardware.str[part].unique()) for part in (0, -1))
    return f"Commit {', '.join(rows['commit'].unique())}, on {processors}, in {precisions}."


@drawing(())
def figure(study, rows, score):
    models, published = list(_models(_runs_with(rows, score))), _published(study)
    picture = Figure(figsize=(6, 1 + 0.25 * len(models)), layout="constrained")
    axes, marks = picture.add_subplot(), {}
    for at, (task, model, runs) in enumerate(models):
        values = _values(runs, score)
        (marks["a seed"],) = axes.plot(values, [at] * len(values), "o", color="#0072B2", alpha=0.6)
        if (value := published.get(task, {}).get(model, {}).get(score)) is not None:
            (marks["published"],) = axes.plot(value, at, "x", color="black")
    axes.set(xlabel=score, ylim=(len(models) - 0.5, -0.5))
    axes.set_yticks(range(len(models)), [f"{task}, {model}" for task, model, _ in models])
    picture.legend(marks.values(), marks, loc="outside lower center", ncols=2, frameon=False)
    return render(picture, "svg")


def built(root=ROOT):
    """Return the pages that show results, and their figures, as they should be: path -> bytes."""
    files = {}
    for page in [root / "README.md", *sorted((root / "docs").glob("*.md"))]:

        def fill(match, page=page):
            opening, form, study, scores, closing = match.groups()
            rows, asked = read(study, root), scores.split(", ")
            if form == "results":
                return opening + table(study, rows, asked) + closing
            if form in ("worth", "probes"):
                made = (measures.worth_table if form == "worth" else measures.probe_table)(rows, asked)
                return opening + made.markdown() + closing
            path = root / f"docs/images/{study}.svg"
            if form == "layers":
                files[path], shown = measures.layers_figure(rows, *asked), f"UUAS by layer on {scores}"
            elif form == "curves":
                files[path], shown = measures.curves_figure(rows, *asked), f"{asked[0]} of each run by step"
            else:
                files[path], shown = figure(study, rows, scores), f"{scores} of each seed in {study}"
            return f"{opening}![{shown}]({path.relative_to(page.parent)})\n{closing}"

        text, count = BLOCK.subn(fill, page.read_text(encoding="utf-8"))
        if count:
            files[page] = text.encode()
    return files


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build")
    adding = commands.add_parser("add")
    adding.add_argument("study")
    adding.add_argument("folders", nargs="+")
    adding.add_argument("--commit", required=True, help="of the code that trained the runs")
    adding.add_argument("--hardware", required=True, help="the processor or GPU")
    adding.add_argument("--deviation", default="", help="from the shipped study, or from the publication")
    adding.add_argument(
        "--tags", nargs="+", default=(), help="keep their scores too, named like 'gen lexical exact_match'"
    )
    adding.add_argument("--curve", help="keep this score at every evaluation too, such as 'gen main_aux'")
    arguments = vars(parser.parse_args())
    if arguments.pop("command") == "add":
        add(**arguments)
    for path, data in built().items():
        path.write_bytes(data)


if __name__ == "__main__":
    main()
