"""File locks that the operating system releases when their process dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headstart.infra.errors import HeadstartError

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class LockError(HeadstartError):
    """The file system does not support file locks."""


@contextmanager
def file_lock(path: Path, *, timeout: float | None = None) -> Iterator[bool]:
    """Lock the file `path` for the block, and yield whether that succeeded.

    It fails only if another holder keeps the lock for `timeout` seconds. Without a timeout it waits.
    The file and its folder are created if needed.
    """
    from filelock import FileLock, Timeout  # slow to import

    # The fallback is a marker file, with which a dead holder can block everyone for ever.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout=-1 if timeout is None else timeout)
    except Timeout:
        pass
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        raise LockError(
            f"The file system of {path.parent} does not support file locks (flock), which keep two processes "
            "from doing the same work. Choose a folder on another file system, or ask the administrator to "
            "turn locks on. Lustre needs the mount option flock."
        ) from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
