"""The npm package that switches a project's tfjs-node to ferroflow."""

import json
from pathlib import Path

from archives import write_tar_gz
from installed_tree import LICENCE, SOURCES, VERSION, Tree, under


def write(tree: Tree, out_dir: Path) -> Path:
    platform = tree.platform
    name = f"ferroflow-tfjs-node-{platform.name}"
    manifest = {
        "name": name,
        "version": VERSION,
        "description": "Makes @tensorflow/tfjs-node run on ferroflow",
        "license": LICENCE,
        "os": [platform.os],
        "cpu": [platform.cpu],
        **({"libc": [platform.libc]} if platform.libc else {}),
        "peerDependencies": {"@tensorflow/tfjs-node": "^4.0.0"},
        # npm runs every package's preinstall before any package's install, which is when
        # tfjs-node would download Google's library.
        "scripts": {"preinstall": "node switch.js"},
    }
    files = {
        "package.json": json.dumps(manifest, indent=2).encode() + b"\n",
        "switch.js": (SOURCES / "tfjs-node/switch.js").read_bytes(),
        **tree.licences(),
        **tree.files("include"),
        # Without the folders for CMake and pkg-config.
        **{path: data for path, data in tree.files("lib").items() if path.count("/") == 1},
    }
    return write_tar_gz(out_dir / f"{name}-{VERSION}.tgz", under("package", files))
