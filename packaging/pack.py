"""Packs an installed tree of ferroflow as a wheel, an npm tarball and a NuGet package."""

import argparse
import sys
import tempfile
from pathlib import Path

import npm_tarball
import nuget_package
import python_wheel
from installed_tree import IncompleteTree, Tree
from platforms import PLATFORMS


def pack(tree: Tree, out_dir: Path) -> list[Path]:
    """Writes every package, or none if one of them fails."""
    out_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out_dir) as staging:
        formats = (python_wheel, npm_tarball, nuget_package)
        packages: list[Path] = [each.write(tree, Path(staging)) for each in formats]
        return [package.replace(out_dir / package.name) for package in packages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=PLATFORMS)
    parser.add_argument("prefix", type=Path, help="the tree, with the licences at its top")
    parser.add_argument("out_dir", type=Path)
    arguments = parser.parse_args()
    try:
        tree = Tree(arguments.prefix, PLATFORMS[arguments.target])
        print(*pack(tree, arguments.out_dir), sep="\n")
    except (IncompleteTree, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
