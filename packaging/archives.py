"""Writes archives whose bytes depend only on the files in them."""

import gzip
import io
import stat
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

from installed_tree import Files

UNIX = 3
# zlib's default. That of gzip.GzipFile is much slower.
COMPRESSION_LEVEL = 6


def mode(name: str) -> int:
    return 0o755 if PurePosixPath(name).parent.name == "bin" else 0o644


def write_zip(path: Path, files: Files) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = UNIX
            entry.external_attr = (stat.S_IFREG | mode(name)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, COMPRESSION_LEVEL)
    return path


def write_tar_gz(path: Path, files: Files) -> Path:
    with (
        gzip.GzipFile(path, "wb", COMPRESSION_LEVEL, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            entry.mode = mode(name)
            archive.addfile(entry, io.BytesIO(data))
    return path
