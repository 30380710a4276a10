"""The wheel: the whole tree inside the package `ferroflow`, behind a console script."""

import base64
import csv
import hashlib
import io
from pathlib import Path

from archives import write_zip
from installed_tree import LICENCE, LICENCE_FILES, SOURCES, VERSION, Files, Tree, under


def write(tree: Tree, out_dir: Path) -> Path:
    tags = tree.platform.wheel_tags
    info = f"ferroflow-{VERSION}.dist-info"
    launcher = {p.name: p.read_bytes() for p in sorted(SOURCES.glob("wheel/ferroflow/*.py"))}
    files = under("ferroflow", launcher | without_links(tree))
    files |= under(f"{info}/licenses", tree.licences())
    files[f"{info}/METADATA"] = lines(
        "Metadata-Version: 2.4",
        "Name: ferroflow",
        f"Version: {VERSION}",
        "Summary: TensorFlow's C library rewritten in Rust, and a command that runs models",
        f"License-Expression: {LICENCE}",
        *(f"License-File: {name}" for name in LICENCE_FILES),
        "Requires-Python: >=3.6",
    )
    files[f"{info}/WHEEL"] = lines(
        "Wheel-Version: 1.0",
        "Generator: ferroflow",
        "Root-Is-Purelib: false",
        *(f"Tag: py3-none-{tag}" for tag in tags),
    )
    files[f"{info}/entry_points.txt"] = lines(
        "[console_scripts]", "ferroflow = ferroflow.__main__:main"
    )
    files[f"{info}/RECORD"] = record(files, f"{info}/RECORD")
    name = f"ferroflow-{VERSION}-py3-none-{'.'.join(sorted(tags))}.whl"
    return write_zip(out_dir / name, files)


def without_links(tree: Tree) -> Files:
    """The tree, changed so that CMake, pkg-config and the linker find the libraries."""
    files = tree.files("bin", "include", "lib", "share")
    for name in files:
        if name.endswith(".cmake"):
            for old, new in tree.renamed_libraries().items():
                files[name] = files[name].replace(old.encode(), new.encode())
        elif name.endswith(".pc") and tree.platform.os == "darwin":
            # Apple's linker takes no scripts.
            files[name] = files[name].replace(b"-ltensorflow", b"-ltensorflow.2")
    if tree.platform.os == "linux":
        for library in tree.platform.libraries:
            files[f"lib/{library.removesuffix('.2')}"] = lines(f"INPUT({library})")
    return files


def record(files: Files, own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def lines(*texts: str) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
