"""A search of many files: skip the finished, spread the rest over an executor, and add them up."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from headstart.corpus.estimate import Assumptions
from headstart.corpus.parsing import model_version
from headstart.corpus.parts import FORMAT_VERSION, Method, Part, read_result, search_part
from headstart.corpus.scan import SearchSettings
from headstart.corpus.summary import Summary, summarise
from headstart.files.corpus import CorpusFile
from headstart.infra.decoding import report_encoding
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors import SlurmSettings, execute
from headstart.infra.storage import remove_partial_files, replacing, write_json

PathLike = str | os.PathLike[str]


def search_corpus(
    files: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    settings: SearchSettings | None = None,
    assumptions: Assumptions | None = None,
    jobs: int = 1,
    slurm: SlurmSettings | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Summary:
    """Search `files`, and write `summary.json` and `pairs.jsonl` in `out`.

    Files that `out` has results for are not searched again. The summary covers the files named in
    this call, and is written only once all of them are finished.

    If torch is not loaded yet, spaCy is loaded without it, to start sooner. A script that needs spaCy's
    transformer models should therefore import spaCy first.
    """
    out = Path(out).absolute()
    sources = _sources([files] if isinstance(files, str | os.PathLike) else files)
    method = Method(
        format_version=FORMAT_VERSION, parser=model_version(), settings=settings or SearchSettings()
    )
    parts = [Part(source, out / "parts", method) for source in sources]
    waiting = [part for part in parts if part.saved() is None]
    for part in waiting:
        # This refuses a wrong file before hours are spent.
        file = CorpusFile(part.source, method.settings.format, method.settings.encoding)
        if not method.settings.encoding:
            report_encoding(str(part.source), file.encoding, file.sample)
    _prepare_folder(out, method)
    remove_partial_files(out)

    done = len(parts) - len(waiting)
    progress(f"Searching {len(waiting):,} file(s); {done:,} finished already.")

    def report(index: int, reason: str | None) -> None:
        nonlocal done
        done += 1
        progress(f"[{done}/{len(parts)}] {waiting[index].source.name}: {'failed' if reason else 'done'}")

    reasons = execute(search_part, waiting, jobs=jobs, slurm=slurm, log_folder=out / "logs", on_finish=report)
    if failures := [f"{part.source}: {why}" for part, why in zip(waiting, reasons, strict=True) if why]:
        heading = f"No summary was written, as {len(failures)} file(s) failed. Run again to retry them."
        raise HeadstartError("\n".join([heading, *failures]))

    summary = summarise(
        [read_result(part.result_file, method) for part in parts], assumptions or Assumptions()
    )
    try:
        _join_pairs(parts, out / "pairs.jsonl")
        write_json(out / "summary.json", asdict(summary))
    except OSError as error:
        raise HeadstartError(f"Cannot write the results in {out}: {error.strerror or error}.") from error
    return summary


def _sources(files: Iterable[PathLike]) -> list[Path]:
    sources = [Path(file).resolve() for file in files]
    if not sources:
        raise InputError("Name at least one corpus file.")
    for source, times in Counter(sources).items():
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        if not source.is_file():
            raise InputError(f"{source} is a folder or a pipe. Name files, such as FOLDER/*.json.gz.")
        if times > 1:
            raise InputError(f"{source} is named {times} times, and would be counted as often. Name it once.")
    return sources


def _prepare_folder(out: Path, method: Method) -> None:
    folder = out / "parts"
    if not folder.is_dir() and any((out / name).exists() for name in ("summary.json", "pairs.jsonl")):
        raise InputError(f"{out} holds results that would be overwritten. Choose another output folder.")
    # Even where no file is named again, other settings must not replace this folder's summary.
    if earlier := next(folder.glob("*.json"), None):
        read_result(earlier, method)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {out} as the output folder: {error.strerror or error}.") from error


def _join_pairs(parts: list[Part], path: Path) -> None:
    with replacing(path) as temporary, temporary.open("wb") as joined:
        for part in parts:
            with part.pairs_file.open("rb") as pairs:
                shutil.copyfileobj(pairs, joined)
