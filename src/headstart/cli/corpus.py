"""`headstart corpus`: search a corpus and print the counts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headstart.cli.options import Encoding
from headstart.infra.errors import InputError, at_place
from headstart.infra.progress import say

if TYPE_CHECKING:
    from headstart.corpus import SlurmSettings, Summary


def corpus(
    files: Annotated[list[Path], typer.Argument(help="C4-style JSON lines or plain text, gzipped or not.")],
    out: Annotated[Path, typer.Option(help="Folder for summary.json and pairs.jsonl.")],
    format: Annotated[str, typer.Option(help="auto, jsonl, text, or wrapped (hard-wrapped text).")] = "auto",
    encoding: Encoding = None,
    sample_rate: Annotated[
        float, typer.Option(help="Share of sentences parsed for relative clauses.")
    ] = 0.01,
    seed: Annotated[int, typer.Option(help="Seed of that sample.")] = 0,
    min_jaccard: Annotated[float, typer.Option(help="Lowest Jaccard similarity of a candidate pair.")] = 0.7,
    training_tokens: Annotated[float, typer.Option(help="Tokens seen in pre-training.")] = 1e12,
    english_share: Annotated[float, typer.Option(help="Share of them that are English.")] = 0.0567,
    tokens_per_sentence: Annotated[float, typer.Option(help="Mean sentence length in tokens.")] = 15,
    confidence: Annotated[float, typer.Option(help="Confidence level of the intervals.")] = 0.95,
    jobs: Annotated[int, typer.Option(help="Files searched at once on this machine.")] = 1,
    slurm: Annotated[bool, typer.Option("--slurm", help="Search each file in a Slurm job.")] = False,
    slurm_settings: Annotated[
        Path | None, typer.Option(help="TOML file with a slurm table, such as a study. Implies --slurm.")
    ] = None,
) -> None:
    """Search a corpus for disambiguating examples of question formation."""
    from pydantic import ValidationError

    from headstart.corpus import Assumptions, SearchSettings, SlurmSettings, search_corpus

    try:
        counting = {"sample_rate": sample_rate, "seed": seed, "min_jaccard": min_jaccard}
        settings = SearchSettings.model_validate({"format": format, "encoding": encoding, **counting})
        assumptions = Assumptions(
            training_tokens=training_tokens,
            english_share=english_share,
            tokens_per_sentence=tokens_per_sentence,
            confidence=confidence,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        flag = str(fault["loc"][0]).replace("_", "-")
        raise InputError(f"--{flag}: {fault['msg']} (got {fault['input']!r}).") from error
    cluster = _slurm_settings(slurm_settings) if slurm_settings else SlurmSettings() if slurm else None
    summary = search_corpus(
        files, out, settings=settings, assumptions=assumptions, jobs=jobs, slurm=cluster, progress=say
    )
    _show(summary)


def _slurm_settings(path: Path) -> "SlurmSettings":
    from headstart.corpus import SlurmSettings
    from headstart.infra.validation import as_table, validate
    from headstart.study.file import read_study

    with at_place(str(path)):
        if "slurm" not in (tables := read_study(path)):
            raise InputError("There is no [slurm] table.")
        return validate(SlurmSettings, as_table(tables["slurm"], "slurm"), "slurm")


def _show(summary: "Summary") -> None:
    for warning in summary.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    for name, count in vars(summary).items():
        if isinstance(count, int):
            typer.echo(f"{name.replace('_', ' '):<24}{count:>14,}")
    filtered = summary.estimate_from_candidates
    estimates = {
        "from equivalent pairs": summary.estimate.examples if summary.estimate else None,
        "from equivalent candidates": filtered.examples if filtered else None,
        "from disambiguating pairs": summary.direct_estimate,
    }
    level = 100 * summary.assumptions["confidence"]
    typer.echo(f"\nDisambiguating examples expected in pre-training ({level:g}% interval)")
    for name, found in estimates.items():
        shown = f"{found.value:.3g} ({found.low:.3g} to {found.high:.3g})" if found else "too little data"
        typer.echo(f"  {name:<28}{shown}")
