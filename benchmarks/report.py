"""Times six models on ferroflow, TensorFlow, ONNX Runtime and OpenVINO, and prints the tables of
docs/performance.md."""

import re
import statistics
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import provision
from c_api import Array
from contest import Entrant, Figures, Job, Schedule, argument_parser, ferroflow, measure
from models import serving_signature

TITLES = {
    "perceptron": "Perceptron, 32-64-64-32-10",
    "mobilenet_v2": "MobileNetV2, 224x224",
    "resnet50": "ResNet-50, 224x224",
    "efficientnet_b0": "EfficientNet-B0, 224x224",
    "distilbert": "DistilBERT, 128 tokens",
    "lstm": "Two LSTM layers of 256, 100 steps",
}
# The heading of each figure's table, its unit, and how many of those make one of `Figures`.
UNITS = {
    "latency": ("Latency", "ms", 1e3),
    "cold_start": ("Cold start", "ms", 1e3),
    "memory": ("Peak memory", "MiB", 1),
}
# The second holds TensorFlow's oneDNN and OpenVINO. ONNX Runtime has no such switch.
AVX2 = {"FERROFLOW_SIMD": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


class Row(NamedTuple):
    ours: Figures
    # By peer.
    ratios: dict[str, Figures]
    # Of FERROFLOW_PRECISION=fast.
    speed_up: float
    error: float


def exported_job(prefix: Path, directory: Path) -> Job:
    model, inputs = directory / "saved_model", dict(np.load(directory / "inputs.npz"))
    signature = serving_signature(prefix, model)
    return Job(
        model,
        {port["tensor"]: inputs[port["name"]] for port in signature["inputs"]},
        [port["tensor"] for port in signature["outputs"]],
        is_pure=True,
        twin=Job(directory / "twin.onnx", inputs, [port["name"] for port in signature["outputs"]]),
    )


def relative_rms_error(got: Array, want: Array) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def with_settings(entrant: Entrant, settings: dict[str, str]) -> Entrant:
    return replace(entrant, environment=entrant.environment | settings)


def measure_row(ours: Entrant, peers: Sequence[Entrant], job: Job, schedule: Schedule) -> Row:
    fast = with_settings(ours, {"FERROFLOW_PRECISION": "fast"})
    fast = replace(fast, name="fast ferroflow", is_exact=False)
    exact, rough, *scores = measure([ours, fast, *peers], job, schedule)
    rivals: dict[str, list[Figures]] = {}
    for score in scores:
        rivals.setdefault(score.name, []).append(score.figures)
    rivals["the best peer"] = [score.figures for score in scores]
    return Row(
        exact.figures,
        {name: exact.figures.over(figures) for name, figures in rivals.items()},
        exact.figures.latency / rough.figures.latency,
        float(np.max(list(map(relative_rms_error, rough.results, scores[0].results)))),
    )


def three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_line(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table(rows: dict[str, Row], figure: str, suffix: str = "") -> None:
    title, unit, scale = UNITS[figure]
    has_fast = figure == "latency"
    headings = [unit, *(f"Over {peer}" for peer in next(iter(rows.values())).ratios)]
    headings += ["Fast: speed-up", "Fast: error"] * has_fast

    def mean_ratios(group: Iterable[Row]) -> list[str]:
        lines = (
            [getattr(ratio, figure) for ratio in row.ratios.values()] + [row.speed_up] * has_fast
            for row in group
        )
        means = map(statistics.geometric_mean, zip(*lines, strict=True))
        return [f"{three_digits(mean)}x" for mean in means]

    print()
    print_line([title + suffix, *headings])
    print("|---|" + "--:|" * len(headings))
    for name, row in rows.items():
        own, error = three_digits(scale * getattr(row.ours, figure)), f"{row.error:.1e}"
        print_line([TITLES[name], own, *mean_ratios([row]), *[error] * has_fast])
    means = {"Geometric mean": list(rows.values())}
    if "perceptron" in rows and len(rows) > 1:
        means["The same without the perceptron"] = [rows[n] for n in rows if n != "perceptron"]
    for label, group in means.items():
        print_line([label, "", *mean_ratios(group), *[""] * has_fast])


def cpu_info(key: str) -> str:
    return str(re.findall(rf"^{key}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)[0])


def main() -> None:
    parser = argument_parser(__doc__, "scripts/benchmark")
    parser.add_argument("--prefix", type=Path, help="an installed ferroflow (default: build one)")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(TITLES)}")
    args = parser.parse_intermixed_args()
    if unknown := set(args.models) - set(TITLES):
        parser.error(f"no such model: {', '.join(unknown)}")
    if args.prefix and not (args.prefix / "bin/ferroflow").exists():
        parser.error(f"ferroflow is not installed in {args.prefix}")

    prefix, peers = args.prefix or provision.build_ferroflow(), provision.peers()
    jobs = {name: exported_job(prefix, provision.exported(name)) for name in args.models or TITLES}

    def measure_rows(entrants: Sequence[Entrant], starts: int) -> dict[str, Row]:
        rows, schedule = {}, Schedule(args.threads, args.rounds, starts=starts)
        for name, job in jobs.items():
            print(f"Timing {name}", file=sys.stderr)
            rows[name] = measure_row(entrants[0], entrants[1:], job, schedule)
        return rows

    entrants, has_avx512 = [ferroflow(prefix), *peers], "avx512f" in cpu_info("flags").split()
    rows = measure_rows(entrants, starts=3)
    held = [with_settings(each, AVX2) for each in entrants if each.api != "onnxruntime"]
    avx2_rows = measure_rows(held, starts=1) if has_avx512 else {}

    print(
        f"{cpu_info('model name')} (family {cpu_info('cpu family')}, model {cpu_info('model')}),",
        f"{'with' if has_avx512 else 'without'} AVX-512. Threads: {args.threads}.",
        f"{provision.peer_versions()}.",
        "Above 1x, ferroflow is better.",
        "Fast is `FERROFLOW_PRECISION=fast`, and its error is the relative RMS.",
    )
    for figure in UNITS:
        print_table(rows, figure)
    if avx2_rows:
        print_table(avx2_rows, "latency", ", held to AVX2")


if __name__ == "__main__":
    main()
