"""Folders in a `gs://` bucket. All other code works on a local copy, which is kept in step here."""

import contextlib
import hashlib
import logging
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import filelock
import fsspec

from bdnmt_jax.cache import cache_folder
from bdnmt_jax.errors import UserError

logger = logging.getLogger(__name__)

RENEWAL_SECONDS = 10.0
_PREFIX = re.compile(r"gs:/+")  # `Path` keeps only one of the slashes.

# Chooses files by their path within the folder.
Wanted = Callable[[PurePosixPath], bool]


def in_bucket(path: str | os.PathLike[str]) -> bool:
    return bool(_PREFIX.match(os.fspath(path)))


def local_copy(path: Path, wanted: Wanted = lambda name: len(name.parts) == 1) -> Path:
    """`path` itself, or if it is in a bucket, a fresh copy of its files. By default, no folders."""
    if not in_bucket(path):
        return path
    mirror = Mirror(path, "copies")
    if not mirror.pull(wanted):
        raise UserError(f"{mirror.url} has none of the files needed. Check the address.")
    return mirror.local


class Stamp(NamedTuple):
    """A copy is given the time of its object, so equal stamps mean that it is up to date."""

    size: int
    seconds: float  # To the millisecond, as a bucket keeps it.


class Mirror:
    """A folder in a bucket, and its copy in this host's cache. Hidden files are left alone."""

    def __init__(self, path: str | os.PathLike[str], purpose: str) -> None:
        self._root = _PREFIX.sub("", os.fspath(path), count=1).rstrip("/")
        self.url = f"gs://{self._root}"
        digest = hashlib.sha256(self.url.encode()).hexdigest()[:12]
        self.local = cache_folder() / purpose / f"{PurePosixPath(self._root).name}-{digest}"
        with self._reporting():
            self._files = fsspec.filesystem("gs", use_listings_cache=False)
        self._lease, self._owner = f"{self._root}/.lease", uuid.uuid4().hex.encode()

    def names(self) -> list[str]:
        """Of the files and folders at the top."""
        with self._reporting():
            return sorted({name.parts[0] for name in self._theirs(lambda _: True)})

    def pull(self, wanted: Wanted) -> int:
        """Makes the copy's wanted files equal the bucket's. Returns how many there are."""
        self.local.mkdir(parents=True, exist_ok=True)
        # The processes of one host share its copy.
        with filelock.FileLock(self.local / ".pull"), self._reporting():
            theirs, ours = self._theirs(wanted), self._ours(wanted)
            for name in ours.keys() - theirs.keys():
                (self.local / name).unlink()
                with contextlib.suppress(OSError):
                    os.removedirs((self.local / name).parent)
            for name, stamp in theirs.items() - ours.items():
                (path := self.local / name).parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)  # Another process may have it memory-mapped.
                self._files.get_file(f"{self._root}/{name}", str(path))
                os.utime(path, (stamp.seconds, stamp.seconds))
        return len(theirs)

    def push(self, wanted: Wanted, records: Collection[str]) -> None:
        """Makes the bucket's wanted files equal the copy's. Needs the lease.

        A bucket cannot rename a folder. So a folder counts only while it holds its file named in
        `records`, which is the last to be written and the first to be removed.
        """
        with self._reporting():
            self._check_lease()
            theirs, ours = self._theirs(wanted), self._ours(wanted)
            changed = sorted(name for name in ours if ours[name] != theirs.get(name))
            for name in changed:
                if name.name in records and name in theirs:
                    self._files.rm_file(f"{self._root}/{name}")
            for name in sorted(changed, key=lambda name: name.name in records):
                self._files.put_file(str(self.local / name), f"{self._root}/{name}")
                seconds = self._files.modified(f"{self._root}/{name}").timestamp()
                os.utime(self.local / name, (seconds, seconds))
            for name in sorted(theirs.keys() - ours.keys(), key=lambda n: n.name not in records):
                self._files.rm_file(f"{self._root}/{name}")

    @contextlib.contextmanager
    def lease(self) -> Iterator[None]:
        """The right to push. Its holder keeps rewriting a file, so a dead one is soon known."""
        with self._reporting():
            if seen := self._read_lease():
                logger.info("Waiting to see whether the last process in %s is alive", self.url)
                time.sleep(3 * RENEWAL_SECONDS)
                if self._read_lease() not in (seen, b""):
                    raise UserError(f"Another process is training in {self.url}.")
            self._write_lease()
            time.sleep(RENEWAL_SECONDS / 5)  # Of two that start together, the later one wins.
            self._check_lease()
        released = threading.Event()

        def renew() -> None:
            while not released.wait(RENEWAL_SECONDS):
                with contextlib.suppress(Exception):  # A lasting fault fails the next push.
                    self._check_lease()
                    self._write_lease()

        (renewer := threading.Thread(target=renew, daemon=True)).start()
        try:
            yield
        finally:
            released.set()
            renewer.join()
            with contextlib.suppress(Exception):  # Left behind, it only delays the next start.
                self._check_lease()
                self._files.rm_file(self._lease)

    def _read_lease(self) -> bytes:
        try:
            return bytes(self._files.cat_file(self._lease))
        except FileNotFoundError:
            return b""

    def _write_lease(self) -> None:
        self._files.pipe_file(self._lease, b"%s %d" % (self._owner, time.monotonic_ns()))

    def _check_lease(self) -> None:
        if not self._read_lease().startswith(self._owner):
            raise UserError(f"Another process has taken over {self.url}, so this one stops.")

    def _theirs(self, wanted: Wanted) -> dict[PurePosixPath, Stamp]:
        found = self._files.find(self._root, detail=True)
        names = {key.removeprefix(self._root)[1:]: info for key, info in found.items()}
        return {
            PurePosixPath(name): Stamp(info["size"], round(info["mtime"].timestamp(), 3))
            for name, info in names.items()
            if _visible(name) and wanted(PurePosixPath(name))
        }

    def _ours(self, wanted: Wanted) -> dict[PurePosixPath, Stamp]:
        names = (PurePosixPath(path.relative_to(self.local)) for path in self.local.rglob("*"))
        paths = {name: self.local / name for name in names if _visible(str(name)) and wanted(name)}
        return {
            name: Stamp(path.stat().st_size, round(path.stat().st_mtime, 3))
            for name, path in paths.items()
            if path.is_file()
        }

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # The client library's errors have no common class.
            raise UserError(
                f"{self.url}: {error}. Check the address, this host's access to the bucket, and "
                f"the free space in {self.local.parent}."
            ) from error


def _visible(name: str) -> bool:
    """Also rules out an object's name that would lead out of the copy, or that marks a folder."""
    return all(part and not part.startswith(".") for part in name.split("/"))
