"""The limits on a file, and the error that names a place in one."""

from pathlib import Path

from headstart.infra.errors import InputError

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_CHARACTERS = 100_000
MAX_NESTING = 20


def name_of(path: Path | None) -> str:
    return "standard input" if path is None else str(path)


def fault(path: Path | None, line: int | None, message: str) -> InputError:
    if line is None:
        return InputError(f"{name_of(path)}: {message}")
    unit = "row" if path is not None and path.suffix.lower() in (".xlsx", ".xlsm") else "line"
    return InputError(f"{name_of(path)}, {unit} {line}: {message}")


def too_long(path: Path | None, line: int) -> InputError:
    return fault(
        path,
        line,
        f"the text is longer than the limit of {MAX_CHARACTERS:,} characters. Put one example on each line.",
    )


def too_many_rows(path: Path | None) -> InputError:
    return fault(path, None, f"there are more rows than the limit of {MAX_ROWS:,}. Use a sample of them.")


def too_large(path: Path | None) -> InputError:
    return fault(path, None, "the data is larger than the limit of 1 GiB. Use a sample of its rows.")


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
