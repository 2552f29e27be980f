"""What a study would do, and the disk that it would take, without loading data, torch or weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from headstart.models.settings import ModelSettings, PretrainedSettings, TransformerSettings
from headstart.spec.study import Cell, load_study
from headstart.store.changes import refuse_changes
from headstart.store.folder import RunStatus, StudyFolder

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_WORDS = 1000  # a guess at a scratch model's vocabulary
_ROW_BYTES = 700
_EVALUATED_ROWS = {"dev": 1000, "test": 10_000, "gen": 10_000}


@dataclass(frozen=True)
class PlannedRun:
    """A run, and roughly the bytes that it keeps when finished and takes at most. None if unknown."""

    status: RunStatus
    kept_bytes: int | None
    peak_bytes: int | None


def plan(
    study: str | Path, out: str | Path, *, overrides: Mapping[str, object] | None = None
) -> list[PlannedRun]:
    """The study's runs as they stand in `out`. Nothing is written."""
    grid, folder = load_study(study, overrides), StudyFolder(Path(out))
    refuse_changes(folder, grid.cells)
    planned = []
    for cell in grid.cells:
        status = folder.run(cell.task, cell.model, cell.seed).status(cell.task, cell.model, cell.seed)
        weights, predictions = _weight_bytes(cell.model_settings), _prediction_bytes(cell)
        if weights is None:
            planned.append(PlannedRun(status, None, None))
        else:
            # While a checkpoint is replaced, there are two of it and two sets of selected weights.
            copies = 2 * (1 if cell.train.optimizer == "sgd" else 3) + 2
            planned.append(
                PlannedRun(
                    status, weights * cell.train.keep_weights + predictions, copies * weights + predictions
                )
            )
    return planned


def _prediction_bytes(cell: Cell) -> int:
    if files := cell.source.files:
        return sum(5 * path.stat().st_size for split, (path, _) in files.items() if split != "train")
    sizes = cell.source.settings
    return _ROW_BYTES * sum(
        getattr(sizes, f"{split}_size") or rows for split, rows in _EVALUATED_ROWS.items()
    )


def _weight_bytes(settings: ModelSettings) -> int | None:
    if isinstance(settings, PretrainedSettings):
        return _checkpoint_bytes(settings.checkpoint)
    size = settings.hidden_size
    if isinstance(settings, TransformerSettings):
        layer = 12 * size**2 + 4 * size * (settings.feedforward_size or 4 * size)
        return 4 * (settings.layers * layer + 3 * _WORDS * size)
    width, embedding = size * (1 + settings.bidirectional), settings.embedding_size
    decoder = settings.decoder_size or width
    encoder = 4 * width * (embedding + size + (1024 if settings.features else 0))
    layer = encoder + 4 * decoder * (embedding + width + decoder)
    return 4 * settings.ensemble * (settings.layers * layer + _WORDS * (2 * embedding + decoder))


@cache
def _checkpoint_bytes(checkpoint: str) -> int | None:
    if Path(checkpoint).is_dir():
        sizes = (
            sum(path.stat().st_size for path in Path(checkpoint).glob(kind))
            for kind in ("*.safetensors", "*.bin")
        )
        return next(filter(None, sizes), None)
    import huggingface_hub as hub

    for name in _WEIGHT_FILES:
        try:
            if isinstance(cached := hub.try_to_load_from_cache(checkpoint, name), str):
                return Path(cached).stat().st_size
            return hub.get_hf_file_metadata(hub.hf_hub_url(checkpoint, name), timeout=2).size
        except Exception:  # no such file, no such model, or no network
            continue
    return None
