"""The names and contents of every target's packages."""

import json
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from installed_tree import VERSION, IncompleteTree, Tree
from pack import pack
from platforms import PLATFORMS

ENGINE = b"all the code"
# The real file, the loader's name for it, and the linker's.
ELF = ("libtensorflow.so.2.19.1", "libtensorflow.so.2", "libtensorflow.so")
MACH_O = ("libtensorflow.2.19.1.dylib", "libtensorflow.2.dylib", "libtensorflow.dylib")
PE = ("tensorflow.dll",) * 3

TARGETS = {
    "linux-x86_64": (ELF, "manylinux2014_x86_64.manylinux_2_17_x86_64", "linux-x64"),
    "linux-aarch64": (ELF, "manylinux2014_aarch64.manylinux_2_17_aarch64", "linux-arm64"),
    "linux-musl-x86_64": (ELF, "musllinux_1_2_x86_64", "linux-musl-x64"),
    "windows-x86_64": (PE, "win_amd64", "win-x64"),
    "darwin-arm64": (MACH_O, "macosx_11_0_arm64", "osx-arm64"),
}


def install(prefix: Path, names: tuple[str, ...]) -> None:
    real = names[0]
    framework = [name.replace("tensorflow", "tensorflow_framework") for name in names]
    files = {
        "LICENSE": b"ours",
        "THIRD_PARTY_LICENSES": b"theirs",
        "bin/ferroflow.exe" if names == PE else "bin/ferroflow": b"command",
        "include/tensorflow/c/c_api.h": b"header",
        "lib/pkgconfig/tensorflow.pc": b"Libs: -ltensorflow\n",
        "lib/cmake/ferroflow/ferroflowConfig-release.cmake": f"lib/{real}".encode(),
        f"lib/{real}": ENGINE,
        "lib/tensorflow.lib" if names == PE else f"lib/{framework[0]}": b"no code",
    }
    for name, data in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_bytes(data)
    if names != PE:
        for target, *links in (names, framework):
            for link in links:
                (prefix / "lib" / link).symlink_to(target)


def read(package: Path) -> dict[str, bytes]:
    if package.suffix == ".tgz":
        with tarfile.open(package) as tar:
            return {entry.name: file.read() for entry in tar if (file := tar.extractfile(entry))}
    with zipfile.ZipFile(package) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Layouts(unittest.TestCase):
    def setUp(self) -> None:
        self.work = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.work / "out"

    def tree(self, target: str) -> Tree:
        install(self.work / target, TARGETS[target][0])
        return Tree(self.work / target, PLATFORMS[target])

    def test_each_package_has_the_library_once_where_its_loader_looks(self) -> None:
        for target in PLATFORMS:
            (_, loaded, linked), tags, rid = TARGETS[target]
            expected = {
                f"ferroflow-{VERSION}-py3-none-{tags}.whl": [f"ferroflow/lib/{loaded}"],
                f"ferroflow-tfjs-node-{target}-{VERSION}.tgz": [f"package/lib/{loaded}"],
                f"Ferroflow.Redist.{rid}.{VERSION}.nupkg": [f"runtimes/{rid}/native/{linked}"],
            }
            found = {}
            for package in pack(self.tree(target), self.out):
                files = read(package)
                found[package.name] = [name for name, data in files.items() if data == ENGINE]
                self.assertLessEqual({b"ours", b"theirs"}, set(files.values()), package.name)
            self.assertEqual(found, expected)

    def test_build_files_in_the_macos_wheel_name_the_library_that_is_there(self) -> None:
        files = read(pack(self.tree("darwin-arm64"), self.out)[0])
        self.assertEqual(files["ferroflow/lib/pkgconfig/tensorflow.pc"], b"Libs: -ltensorflow.2\n")
        cmake = files["ferroflow/lib/cmake/ferroflow/ferroflowConfig-release.cmake"]
        self.assertEqual(cmake, b"lib/libtensorflow.2.dylib")

    def test_manifests(self) -> None:
        _, tarball, nupkg = pack(self.tree("linux-musl-x86_64"), self.out)
        manifest = json.loads(read(tarball)["package/package.json"])
        system = [manifest[key] for key in ("os", "cpu", "libc")]
        self.assertEqual(system, [["linux"], ["x64"], ["musl"]])
        parts = read(nupkg)
        declared = {e.get("PartName") for e in ElementTree.fromstring(parts["[Content_Types].xml"])}
        target = ElementTree.fromstring(parts["_rels/.rels"])[0].get("Target")
        self.assertIn(target, declared)
        self.assertIn(target, [f"/{name}" for name in parts])

    def test_packing_again_gives_the_same_bytes(self) -> None:
        tree = self.tree("linux-x86_64")
        first = [package.read_bytes() for package in pack(tree, self.out)]
        with mock.patch("time.time", return_value=2e9):
            self.assertEqual([package.read_bytes() for package in pack(tree, self.out)], first)

    def test_the_tree_of_another_target_is_refused(self) -> None:
        prefix = self.tree("linux-x86_64").prefix
        with self.assertRaisesRegex(IncompleteTree, "bin/ferroflow.exe, lib/tensorflow.dll"):
            Tree(prefix, PLATFORMS["windows-x86_64"])

    def test_a_failure_leaves_no_file(self) -> None:
        with mock.patch("nuget_package.write", side_effect=OSError), self.assertRaises(OSError):
            pack(self.tree("linux-x86_64"), self.out)
        self.assertEqual(list(self.out.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
