"""What goes into the packages: the files of an installed tree, and the project's metadata."""

import tomllib
from pathlib import Path

from platforms import Platform

SOURCES = Path(__file__).resolve().parent
_PACKAGE = tomllib.loads((SOURCES.parent / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]
VERSION: str = _PACKAGE["version"]
LICENCE: str = _PACKAGE["license"]
LICENCE_FILES = ("LICENSE", "THIRD_PARTY_LICENSES")

# The contents of files, by their paths in an archive.
Files = dict[str, bytes]


class IncompleteTree(Exception):
    pass


class Tree:
    def __init__(self, prefix: Path, platform: Platform) -> None:
        self.prefix = prefix
        self.platform = platform
        needed = [*LICENCE_FILES, f"bin/{platform.command}", "include/tensorflow/c/c_api.h"]
        needed += [f"lib/{name}" for name in platform.libraries]
        if missing := [name for name in needed if not (prefix / name).is_file()]:
            raise IncompleteTree(f"{prefix} lacks what {platform.name} needs: {', '.join(missing)}")

    def licences(self) -> Files:
        return {name: (self.prefix / name).read_bytes() for name in LICENCE_FILES}

    def renamed_libraries(self) -> dict[str, str]:
        """The loader's name for each library, by the name of its real file."""
        return {(self.prefix / "lib" / n).resolve().name: n for n in self.platform.libraries}

    def files(self, *folders: str) -> Files:
        """The formats hold no links, so each library comes once, under the loader's name for it."""
        renamed = self.renamed_libraries()
        files = {}
        for folder in folders:
            for path in sorted((self.prefix / folder).rglob("*")):
                if path.is_file() and not path.is_symlink():
                    stored = path.with_name(renamed.get(path.name, path.name))
                    files[stored.relative_to(self.prefix).as_posix()] = path.read_bytes()
        return files


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": data for name, data in files.items()}
