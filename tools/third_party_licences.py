"""Prints the licences of the crates in the library and the command. Usage: third_party_licences.py
CARGO TRIPLE"""

import json
import subprocess
import sys
from pathlib import Path

PREFIXES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")
# The terms of the C libraries that crates carry in a folder.
BUNDLED = {"turbojpeg-sys": ("libjpeg-turbo/LICENSE.md", "libjpeg-turbo/README.ijg")}


def main(cargo: str, triple: str) -> None:
    def run(*arguments: str) -> str:
        return subprocess.check_output([cargo, *arguments, "--locked"], encoding="utf-8")

    selection = (
        "--package=ff-library",
        "--package=ff-cli",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
        f"--target={triple}",
    )
    linked = {tuple(line.split()[:2]) for line in run("tree", *selection).splitlines()}
    metadata = run(
        "metadata",
        "--format-version=1",
        f"--filter-platform={triple}",
    )
    crates_by_text: dict[str, list[str]] = {}
    print("ferroflow contains Rust's standard library (MIT OR Apache-2.0) and these crates.")
    print("This software is based in part on the work of the Independent JPEG Group.\n")
    for package in json.loads(metadata)["packages"]:
        if package["source"] is None or (package["name"], f"v{package['version']}") not in linked:
            continue
        print(
            package["name"],
            package["version"],
            f"({package['license']})",
            package["repository"] or "",
        )
        root = Path(package["manifest_path"]).parent
        own = [
            file
            for file in sorted(root.iterdir())
            if file.is_file() and file.name.upper().startswith(PREFIXES)
        ]
        for file in own + [root / path for path in BUNDLED.get(package["name"], ())]:
            crates_by_text.setdefault(file.read_text("utf-8", "replace").strip(), []).append(
                package["name"]
            )
    for text, crates in crates_by_text.items():
        print(f"\n{'=' * 80}\nFrom {', '.join(crates)}:\n\n{text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
