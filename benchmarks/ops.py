"""Times common ops, each as a session of one node, at a small and a large size beside another
libtensorflow."""

import statistics
from collections.abc import Callable

import numpy as np
from c_api import Array, Library
from contest import Job, Schedule, duel, duel_parser
from graphs import Builder

# Most inputs are this many floats square, or as many in another shape.
SIDES = {"small": 32, "large": 1024}
FLOAT, INT = np.dtype(np.float32), np.dtype(np.int32)
ONES, TWOS = [1] * 4, [1, 2, 2, 1]


def ints(*values: int) -> Array:
    return np.array(values, np.int32)


def index(value: int) -> Array:
    return np.array(value, np.int32)


class Case(Builder):
    def __init__(self, library: Library, side: int) -> None:
        super().__init__(library)
        self.n, self.random = side, np.random.default_rng(0)

    def floats(self, *shape: int) -> str:
        return self.fed(self.random.standard_normal(shape or (self.n, self.n), np.float32))

    def positive(self, *shape: int) -> str:
        return self.fed(self.random.uniform(0.1, 4, shape or (self.n, self.n)).astype(np.float32))

    def image(self, channels: int = 64) -> str:
        return self.floats(1, self.n // 8, self.n // 8, channels)

    def picks(self, count: int, *, is_sorted: bool = False) -> str:
        picks = self.random.integers(0, self.n, count, np.int32)
        return self.fed(np.sort(picks) if is_sorted else picks)

    def batch_norm(self) -> str:
        vectors = [self.positive(64) for _ in range(4)]
        return self.op("FusedBatchNormV3", self.image(), *vectors, is_training=False)

    def typed(self, dtype: str) -> str:
        return self.fed(self.random.uniform(0.1, 4, (self.n, self.n)).astype(dtype))

    def mask(self) -> str:
        return self.fed(self.random.random((self.n, self.n)) < 0.5)


def unary(op: str) -> Callable[[Case], str]:
    return lambda c: c.op(op, c.positive() if op in ("Log", "Rsqrt") else c.floats())


def binary(op: str) -> Callable[[Case], str]:
    return lambda c: c.op(op, c.positive(), c.positive())


def along(op: str, axis: int) -> Callable[[Case], str]:
    return lambda c: c.op(op, c.floats(), index(axis))


def resize(op: str) -> Callable[[Case], str]:
    return lambda c: c.op(op, c.floats(1, c.n // 2, c.n // 2, 3), ints(c.n * 3 // 4, c.n * 3 // 4))


def pool(op: str) -> Callable[[Case], str]:
    return lambda c: c.op(op, c.image(), ksize=[1, 3, 3, 1], strides=TWOS, padding="SAME")


CASES: dict[str, Callable[[Case], str]] = {
    **{
        op: unary(op)
        for op in (
            "Relu",
            "Exp",
            "Log",
            "Tanh",
            "Sigmoid",
            "Erf",
            "Rsqrt",
            "Sin",
            "Softplus",
            "Softmax",
        )
    },
    **{
        op: binary(op)
        for op in ("AddV2", "Mul", "RealDiv", "Maximum", "Pow", "Atan2", "Greater", "MatMul")
    },
    **{
        f"{op}, axis {axis}": along(op, axis)
        for op in ("Sum", "Max", "ArgMax", "Cumsum")
        for axis in (0, 1)
    },
    **{
        op: resize(op)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
    },
    **{op: pool(op) for op in ("MaxPool", "AvgPool")},
    "Log1p": lambda c: c.op("Log1p", c.positive()),
    "Log of doubles": lambda c: c.op("Log", c.typed("float64")),
    "Mul of halves": lambda c: c.op("Mul", c.typed("float16"), c.typed("float16")),
    "Softmax of short rows": lambda c: c.op("Softmax", c.floats(c.n * c.n // 4, 4)),
    "ReverseV2 of an image": lambda c: c.op("ReverseV2", c.floats(c.n // 2, c.n // 2, 3), ints(1)),
    "SegmentSum": lambda c: c.op(
        "SegmentSum", c.floats(c.n * c.n), c.picks(c.n * c.n, is_sorted=True)
    ),
    "BiasAdd": lambda c: c.op("BiasAdd", c.image(), c.floats(64)),
    "SelectV2": lambda c: c.op("SelectV2", c.mask(), c.floats(), c.floats()),
    "Cast": lambda c: c.op("Cast", c.floats(), DstT=INT),
    "Mean of an image": lambda c: c.op("Mean", c.image(), ints(1, 2)),
    "Transpose": lambda c: c.op("Transpose", c.floats(), ints(1, 0)),
    "Transpose of an image": lambda c: c.op("Transpose", c.image(), ints(0, 3, 1, 2)),
    "ConcatV2": lambda c: c.op("ConcatV2", [c.floats(), c.floats()], index(1)),
    "Pad": lambda c: c.op("Pad", c.image(), ints(0, 0, 1, 1, 1, 1, 0, 0).reshape(4, 2)),
    "Tile": lambda c: c.op("Tile", c.floats(c.n // 2, c.n // 2), ints(2, 2)),
    "StridedSlice": lambda c: c.op(
        "StridedSlice", c.floats(), ints(0, 0), ints(c.n, c.n), ints(1, 2)
    ),
    "GatherV2": lambda c: c.op("GatherV2", c.floats(), c.picks(c.n), index(0)),
    "OneHot": lambda c: c.op(
        "OneHot", c.picks(c.n), index(c.n), np.ones((), FLOAT), np.zeros((), FLOAT)
    ),
    "Where": lambda c: c.op("Where", c.mask()),
    "UnsortedSegmentSum": lambda c: c.op(
        "UnsortedSegmentSum", c.floats(), c.picks(c.n), index(c.n)
    ),
    "TopKV2, 10": lambda c: c.op("TopKV2", c.floats(), index(10)),
    "TopKV2, whole sort": lambda c: c.op("TopKV2", c.floats(), index(c.n)),
    "Unique": lambda c: c.op("Unique", c.picks(c.n * c.n)),
    "BatchMatMulV2": lambda c: c.op(
        "BatchMatMulV2", *(c.floats(16, c.n // 4, c.n // 4) for _ in range(2))
    ),
    "Conv2D": lambda c: c.op(
        "Conv2D", c.image(), c.floats(3, 3, 64, 64), strides=ONES, padding="SAME"
    ),
    "DepthwiseConv2dNative": lambda c: c.op(
        "DepthwiseConv2dNative", c.image(), c.floats(3, 3, 64, 1), strides=ONES, padding="SAME"
    ),
    "FusedBatchNormV3": Case.batch_norm,
    "StatelessRandomNormal": lambda c: c.op(
        "StatelessRandomNormal", ints(c.n, c.n), c.picks(2), dtype=FLOAT
    ),
    "RFFT": lambda c: c.op("RFFT", c.floats(), ints(c.n)),
}


def main() -> None:
    parser = duel_parser(__doc__)
    parser.add_argument("ops", nargs="*", help="only the cases whose names start with these")
    args = parser.parse_args()
    library, ratios = (
        Library(args.prefix / "lib/libtensorflow.so.2"),
        {size: list[float]() for size in SIDES},
    )
    for name in (name for name in CASES if name.startswith(tuple(args.ops or [""]))):
        row = f"{name:24}"
        for size, side in SIDES.items():
            case = Case(library, side)
            output = CASES[name](case)
            job = Job(case.graph_def(), case.feeds, [output], is_pure=True)
            schedule = Schedule(args.threads, args.rounds, 0.02 if side > 32 else 0.004)
            ours, ratio = duel(args, job, schedule)
            ratios[size].append(ratio.latency)
            row += f"{1e6 * ours.latency:10.1f} µs {ratio.latency:6.2f}x"
        print(row, flush=True)
    for size, each in ratios.items():
        print(
            f"{size}: geometric mean {statistics.geometric_mean(each):.2f}x, least {min(each):.2f}x"
        )


if __name__ == "__main__":
    main()
