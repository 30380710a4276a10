"""Provides what report.py times: ferroflow, its peers and the models, all under build/benchmark."""

import asyncio
import hashlib
import importlib.metadata
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

import rattler
from contest import HERE, Entrant, tensorflow

CACHE = HERE.parent / "build/benchmark"
WHEELS = Path(sysconfig.get_path("platlib"))
# TensorFlow's C library, which is built apart from its wheel and is faster on some models.
LIBTENSORFLOW = "2.19.1"
# Only for the header, which the wheel lacks. ONNX Runtime serves every earlier version of its API.
ONNXRUNTIME_HEADER = "1.24.2"


def cached(name: str, recipe: str, make: Callable[[Path], object]) -> Path:
    """A directory, which is made again whenever its recipe changes."""
    directory, digest = CACHE / name, hashlib.sha256(recipe.encode()).hexdigest()
    stamp = directory / "recipe.sha256"
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Making {directory}", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        make(directory)
        stamp.write_text(digest)
    return directory


def run(*command: str | Path) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


def build_ferroflow() -> Path:
    build, prefix = CACHE / "cmake", CACHE / "ferroflow"
    settings = ["-DCMAKE_BUILD_TYPE=Release", "-DFERROFLOW_TESTS=OFF"]
    run("cmake", "-S", HERE.parent, "-B", build, *settings)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    return prefix


def conda_package(name: str, version: str) -> Path:
    """The prefix of a package's CPU build."""
    spec = f"{name} =={version} *cpu*"

    async def install(prefix: Path) -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    return cached(name, spec, lambda prefix: asyncio.run(install(prefix)))


def peers() -> list[Entrant]:
    onnxruntime_headers = conda_package("onnxruntime-cpp", ONNXRUNTIME_HEADER) / "include"
    return [
        *tensorflow(conda_package("libtensorflow", LIBTENSORFLOW) / "lib/libtensorflow.so.2"),
        *tensorflow(WHEELS / "tensorflow/libtensorflow_cc.so.2"),
        Entrant(
            "ONNX Runtime",
            next(WHEELS.glob("onnxruntime/capi/libonnxruntime.so.*")),
            {"ORT_DISABLE_TELEMETRY": "1"},
            "onnxruntime",
            onnxruntime_headers / "onnxruntime/core/session",
        ),
        Entrant(
            "OpenVINO",
            next(WHEELS.glob("openvino/libs/libopenvino_c.so.*")),
            {},
            "openvino",
            WHEELS / "openvino/include",
        ),
    ]


def peer_versions() -> str:
    version = importlib.metadata.version
    return (
        f"TensorFlow {LIBTENSORFLOW} and {version('tensorflow-cpu')}, "
        f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}"
    )


def exported(model: str) -> Path:
    """The directory that export.py filled."""
    sources = ("export.py", "twins.py", "requirements.txt")
    recipe = "".join((HERE / name).read_text() for name in sources)
    command = (sys.executable, HERE / "export.py", model)
    return cached(f"models/{model}", recipe, lambda directory: run(*command, directory))
