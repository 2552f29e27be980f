"""The limits on a file, and the errors that name a place in one."""

from pathlib import Path

from headstart.infra.errors import InputError

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_CHARACTERS = 100_000
MAX_NESTING = 20
TOO_LARGE = "the data is larger than the limit of 1 GiB. Use a sample of its rows."
TOO_MANY_ROWS = f"there are more rows than the limit of {MAX_ROWS:,}. Use a sample of them."
TOO_LONG = (
    f"the text is longer than the limit of {MAX_CHARACTERS:,} characters. Put one example on each line."
)
STRAY_CR = "a lone carriage return (CR) may end this line or be part of it. Remove it, or make it a line end."


def name_of(path: Path | None) -> str:
    """Return what messages call the file."""
    return "standard input" if path is None else str(path)


def fault(path: Path | None, line: int | None, message: str) -> InputError:
    """Return an error that names the file, and the line or row if one is given."""
    unit = "row" if path and path.suffix.lower() in (".xlsx", ".xlsm", ".parquet") else "line"
    return InputError(f"{name_of(path)}{'' if line is None else f', {unit} {line}'}: {message}")


def excerpt(text: str) -> str:
    """Return the text in quotes, cut to 60 characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
