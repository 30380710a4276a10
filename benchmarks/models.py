"""Times SavedModels beside another libtensorflow: latency, cold start and peak memory."""

import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from c_api import Array
from contest import Job, Schedule, duel, duel_parser


def draw(dtype: str, shape: list[int]) -> Array:
    """Whole numbers are ones, which suit both token ids and masks."""
    return (np.random.default_rng(0).random(shape) if "float" in dtype else np.ones(shape)).astype(
        dtype
    )


def serving_signature(prefix: Path, model: Path) -> dict[str, Any]:
    report = subprocess.check_output([prefix / "bin/ferroflow", "inspect", "--json", model])
    signatures: list[dict[str, Any]] = json.loads(report)["graphs"][0]["signatures"]
    return next(each for each in signatures if each["name"] == "serving_default")


def serving_job(prefix: Path, model: Path, batch: int, length: int) -> Job:
    signature = serving_signature(prefix, model)
    feeds = {
        port["tensor"]: draw(
            port["dtype"],
            [size or (length if axis else batch) for axis, size in enumerate(port["shape"])],
        )
        for port in signature["inputs"]
    }
    return Job(model, feeds, [port["tensor"] for port in signature["outputs"]])


def main() -> None:
    parser = duel_parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="SavedModel directories")
    parser.add_argument("--batch", type=int, default=1, help="the size of an open first axis")
    parser.add_argument("--length", type=int, default=128, help="the size of other open axes")
    args = parser.parse_args()
    ratios = []
    for model in args.models:
        job = serving_job(args.prefix, model, args.batch, args.length)
        ours, ratio = duel(args, job, Schedule(args.threads, args.rounds, starts=3))
        ratios.append(ratio.latency)
        print(
            f"{model}: {1e3 * ours.latency:.3f} ms ({ratio.latency:.2f}x),",
            f"cold start {1e3 * ours.cold_start:.0f} ms ({ratio.cold_start:.1f}x),",
            f"{ours.memory:.0f} MiB ({ratio.memory:.2f}x)",
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
