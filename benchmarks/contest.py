"""Times one job on several libraries, each in a process of its own that runs the C driver.

The processes share the same CPUs. They take turns and are stopped in between, so that idle threads
cannot spin. Results are compared before any timing.
"""

import argparse
import functools
import os
import re
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import numpy as np
from c_api import DTYPES, Array, dtype_name

HERE = Path(__file__).resolve().parent
# In the largest output's terms.
TOLERANCE = 2e-3
# Held to AVX2, one build of TensorFlow takes most of a minute over a call of ResNet-50. So a build
# is left out if its first result takes this many seconds more than twice as long as another's,
PATIENCE = 10
# and takes no more turns if it warms up this many times slower.
HOPELESS = 10
SCRATCH = TemporaryDirectory()


@dataclass
class Job:
    # A GraphDef, a SavedModel's directory, or an ONNX file.
    model: bytes | Path
    feeds: dict[str, Array]
    fetches: Sequence[str]
    targets: Sequence[str] = ()
    # Run once, first.
    initializers: Sequence[str] = ()
    # Whether every call gives the same results, so that the last can be checked too.
    is_pure: bool = False
    # The same job for libraries that read ONNX.
    twin: "Job | None" = None


@dataclass
class Entrant:
    # Builds and settings of one library share a name.
    name: str
    library: Path
    environment: dict[str, str] = field(default_factory=dict)
    # The file of the driver that calls the library, and where its headers are.
    api: str = "tensorflow"
    headers: Path = HERE.parent / "include"
    # If not, its error is measured and never refused.
    is_exact: bool = True


@dataclass
class Schedule:
    threads: int
    rounds: int
    turn_seconds: float = 0.15
    # The best of these is the cold start.
    starts: int = 1


class Figures(NamedTuple):
    """Seconds, seconds and MiB; or ratios of those."""

    latency: float
    cold_start: float
    memory: float

    def over(self, rivals: Sequence["Figures"]) -> "Figures":
        """How many times better each figure is than the best of the rivals'."""
        return Figures(*(min(theirs) / own for own, *theirs in zip(self, *rivals, strict=True)))


class Score(NamedTuple):
    name: str
    figures: Figures
    # Those of the last call.
    results: list[Array]


@functools.cache
def build_driver(api: str, headers: Path) -> Path:
    program = Path(SCRATCH.name, api)
    sources = [HERE / "driver" / name for name in ("main.c", f"{api}.c")]
    flags = ["-O2", f"-I{HERE.parent / 'include'}", f"-I{headers}"]
    subprocess.run([os.getenv("CC", "cc"), *flags, *sources, "-ldl", "-o", program], check=True)
    return program


def driver_arguments(job: Job) -> list[str]:
    """Also writes the files that they name."""

    def save(name: str, contents: bytes) -> Path:
        Path(SCRATCH.name, name).write_bytes(contents)
        return Path(SCRATCH.name, name)

    words: list[object] = [job.model if isinstance(job.model, Path) else save("graph", job.model)]
    for index, (name, value) in enumerate(job.feeds.items()):
        file = save(f"feed{index}", value.tobytes())
        words += ["feed", name, DTYPES[value.dtype.name], file, value.ndim, *value.shape]
    lists = {"fetch": job.fetches, "target": job.targets, "initializer": job.initializers}
    words += [word for kind, names in lists.items() for name in names for word in (kind, name)]
    return list(map(str, words))


class Runner:
    """A driver that has made its first call. It is stopped except while it answers."""

    def __init__(
        self, entrant: Entrant, job: Job, threads: int, stack: ExitStack, limit: float | None
    ) -> None:
        self.entrant, self.fetch_count = entrant, len(job.fetches)
        arguments = driver_arguments(job if entrant.api == "tensorflow" else job.twin or job)
        program, library = build_driver(entrant.api, entrant.headers), entrant.library.absolute()
        # Each libtensorflow must find its own libtensorflow_framework first.
        search = ":".join(filter(None, [str(library.parent), os.getenv("LD_LIBRARY_PATH")]))
        settings = {"LD_LIBRARY_PATH": search, "FERROFLOW_GPU": "0"}
        self.log = stack.enter_context(TemporaryFile("w+", errors="replace"))
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [program, library, str(threads), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={**os.environ, **settings, **entrant.environment},
        )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers = self.process.stdin, self.process.stdout
        if not select.select([self.answers], [], [], limit)[0]:
            self.process.kill()
            raise TimeoutError(f"no result in {limit:.0f} s")
        self.read_line()
        self.cold_start = time.perf_counter() - start
        self.process.send_signal(signal.SIGSTOP)

    def read_line(self) -> bytes:
        if line := self.answers.readline():
            return line
        status = self.process.wait()
        self.log.seek(0)
        raise SystemExit(f"{self.log.read()}{self.entrant.library} ended with status {status}")

    def ask(self, request: str) -> bytes:
        self.process.send_signal(signal.SIGCONT)
        self.requests.write(f"{request}\n".encode())
        self.requests.flush()
        return self.read_line()

    def take_turn(self, seconds: float) -> float:
        """The median time of a call."""
        median = float(self.ask(f"time {seconds}"))
        self.process.send_signal(signal.SIGSTOP)
        return median

    def results(self) -> list[Array]:
        """Those of the last call, flattened."""
        arrays = []
        for index in range(self.fetch_count):
            code, size = map(int, self.ask(f"result {index}").split())
            arrays.append(np.frombuffer(self.answers.read(size), dtype_name(code)))
        self.process.send_signal(signal.SIGSTOP)
        return arrays

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def check_agreement(runners: Sequence[Runner]) -> None:
    """Compares each library with the first."""
    first, *others = (runner for runner in runners if runner.entrant.is_exact)
    for runner in others:
        for got, want in zip(first.results(), runner.results(), strict=True):
            scale = np.abs(want).max(initial=0) if np.issubdtype(want.dtype, np.inexact) else 0
            message = f"{first.entrant.name} differs from {runner.entrant.library}"
            np.testing.assert_allclose(got, want, 0, TOLERANCE * float(scale), err_msg=message)


def start_all(
    entrants: Sequence[Entrant], job: Job, schedule: Schedule, stack: ExitStack
) -> dict[Runner, float]:
    """The cold start of each."""
    starts: dict[Runner, float] = {}
    for entrant in entrants:
        others = [seconds for each, seconds in starts.items() if each.entrant.name == entrant.name]
        limit, earlier = PATIENCE + 2 * min(others) if others else None, []
        try:
            # Each reuses the memory of the last, as a virtual machine is slow to supply new pages.
            for _ in range(schedule.starts - 1):
                with ExitStack() as brief:
                    earlier.append(Runner(entrant, job, schedule.threads, brief, limit).cold_start)
            runner = Runner(entrant, job, schedule.threads, stack, limit)
            starts[runner] = min([runner.cold_start, *earlier])
        except TimeoutError as error:
            print(f"Left out {entrant.library} {entrant.environment}: {error}", file=sys.stderr)
    return starts


def take_turns(runners: Sequence[Runner], schedule: Schedule) -> dict[Runner, float]:
    """The median of each one's turns, after a warm-up."""
    warm_up = {runner: runner.take_turn(schedule.turn_seconds) for runner in runners}

    def best(name: str) -> float:
        return min(seconds for each, seconds in warm_up.items() if each.entrant.name == name)

    turns: dict[Runner, list[float]] = {
        each: [] for each in runners if warm_up[each] < HOPELESS * best(each.entrant.name)
    }
    for _ in range(schedule.rounds):
        for runner, own in turns.items():
            own.append(runner.take_turn(schedule.turn_seconds))
    return warm_up | {runner: statistics.median(own) for runner, own in turns.items()}


def measure(entrants: Sequence[Entrant], job: Job, schedule: Schedule) -> list[Score]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: schedule.threads])
    with ExitStack() as stack:
        starts = start_all(entrants, job, schedule, stack)
        runners = list(starts)
        check_agreement(runners)
        times = take_turns(runners, schedule)
        if job.is_pure:
            check_agreement(runners)
        return [
            Score(run.entrant.name, Figures(times[run], starts[run], run.peak_mib()), run.results())
            for run in runners
        ]


def ferroflow(prefix: Path) -> Entrant:
    return Entrant("ferroflow", prefix / "lib/libtensorflow.so.2")


def tensorflow(library: Path) -> list[Entrant]:
    """With oneDNN off and on."""
    return [
        Entrant("TensorFlow", library, {"TF_ENABLE_ONEDNN_OPTS": flag, "TF_CPP_MIN_LOG_LEVEL": "3"})
        for flag in "01"
    ]


def duel(args: argparse.Namespace, job: Job, schedule: Schedule) -> tuple[Figures, Figures]:
    """ferroflow's figures, and how many times better they are than the peer's best."""
    entrants = [ferroflow(args.prefix), *tensorflow(args.peer)]
    ours, *theirs = (score.figures for score in measure(entrants, job, schedule))
    return ours, ours.over(theirs)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def argument_parser(description: str | None, prog: str | None = None) -> argparse.ArgumentParser:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog, description=description)
    parser.add_argument(
        "--threads",
        type=int,
        choices=range(1, cpus + 1),
        default=min(2, cpus),
        metavar="N",
        help="threads of each library, and the CPUs that all share (default: %(default)s)",
    )
    parser.add_argument(
        "--rounds", type=positive, default=6, help="turns of each library (default: %(default)s)"
    )
    return parser


def duel_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argument_parser(description)
    parser.add_argument("prefix", type=Path, help="where ferroflow is installed")
    parser.add_argument("peer", type=Path, help="any other libtensorflow.so")
    return parser
