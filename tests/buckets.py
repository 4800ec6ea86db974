"""A stand-in for `gs://`: whole objects under flat names, kept in a local folder."""

import datetime
import os
import uuid
from pathlib import Path
from urllib.parse import quote, unquote

import fsspec

from bdnmt_jax import bucket


class Buckets(fsspec.AbstractFileSystem):
    cachable = False

    def __init__(self, **_):
        super().__init__()
        self.folder = Path(os.environ["BUCKETS"])

    def find(self, path, detail):
        names = (unquote(file.name) for file in self.folder.glob("[!.]*"))
        return {name: self.info(name) for name in names if name.startswith(f"{path}/")}

    def info(self, path):
        status = self._file(path).stat()
        time = datetime.datetime.fromtimestamp(round(status.st_mtime, 3), datetime.UTC)
        return {"size": status.st_size, "mtime": time}

    def modified(self, path):
        return self.info(path)["mtime"]

    def cat_file(self, path):
        return self._file(path).read_bytes()

    def pipe_file(self, path, value):
        (draft := self.folder / f".{uuid.uuid4()}").write_bytes(value)
        draft.replace(self._file(path))

    def get_file(self, rpath, lpath):
        Path(lpath).write_bytes(self.cat_file(rpath))

    def put_file(self, lpath, rpath):
        self.pipe_file(rpath, Path(lpath).read_bytes())

    def rm_file(self, path):
        self._file(path).unlink()

    def _file(self, path):
        return self.folder / quote(path, safe="")


def install():
    """From here on, this process cannot reach a real bucket."""
    fsspec.register_implementation("gs", Buckets, clobber=True)
    bucket.RENEWAL_SECONDS = 0.2
