"""Times one step of training, with Adam at batch 32, beside another libtensorflow.

ferroflow builds and differentiates each graph, and both libraries import that GraphDef.
"""

import math
from collections.abc import Callable

import numpy as np
from c_api import Array, Library
from contest import Job, Schedule, duel, duel_parser
from graphs import Builder

BATCH, CLASSES = 32, 10


def number(value: float) -> Array:
    return np.array(value, np.float32)


class Network(Builder):
    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.random = np.random.default_rng(0)
        self.initializers: list[str] = []
        # The handle and the shape of each, by the name of its value.
        self.weights: dict[str, tuple[str, tuple[int, ...]]] = {}

    def variable(self, value: Array) -> str:
        handle = self.op(
            "VarHandleOp", dtype=value.dtype, shape=value.shape, shared_name=f"v{self.count}"
        )
        self.initializers.append(self.op("AssignVariableOp", handle, value))
        return handle

    def weight(self, *shape: int) -> str:
        value = self.random.normal(
            0, math.prod(shape[:-1]) ** -0.5 if shape[1:] else 0.1, shape
        ).astype(np.float32)
        handle = self.variable(value)
        read = self.op("ReadVariableOp", handle, dtype=value.dtype)
        self.weights[read] = (handle, shape)
        return read

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.op(
            "BiasAdd", self.op("MatMul", x, self.weight(inputs, outputs)), self.weight(outputs)
        )

    def convolution_block(self, x: str, inputs: int, outputs: int) -> str:
        x = self.op(
            "Conv2D", x, self.weight(3, 3, inputs, outputs), strides=[1] * 4, padding="SAME"
        )
        x = self.op("Relu", self.op("BiasAdd", x, self.weight(outputs)))
        return self.op("MaxPool", x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")

    def images(self, *shape: int) -> str:
        return self.fed(self.random.random((BATCH, *shape), np.float32))

    def training_step(self, logits: str) -> Job:
        labels = self.fed(self.random.integers(0, CLASSES, BATCH, np.int32))
        loss = self.op(
            "Mean",
            self.op("SparseSoftmaxCrossEntropyWithLogits", logits, labels),
            np.array([0], np.int32),
        )
        gradients = self.gradients(loss, list(self.weights))
        # The powers of the two decay rates, the learning rate, the decay rates, and epsilon.
        settings = list(map(number, (0.9, 0.999, 1e-3, 0.9, 0.999, 1e-7)))
        updates = []
        for (handle, shape), gradient in zip(self.weights.values(), gradients, strict=True):
            moments = [self.variable(np.zeros(shape, np.float32)) for _ in range(2)]
            updates.append(
                self.op("ResourceApplyAdam", handle, *moments, *settings, gradient, after=gradients)
            )
        return Job(self.graph_def(), self.feeds, [loss, *gradients[:1]], updates, self.initializers)


def perceptron(net: Network) -> str:
    x = net.op("Relu", net.dense(net.images(784), 784, 256))
    return net.dense(net.op("Relu", net.dense(x, 256, 128)), 128, CLASSES)


def convnet(net: Network) -> str:
    x = net.convolution_block(net.convolution_block(net.images(28, 28, 1), 1, 32), 32, 64)
    x = net.op("Reshape", x, np.array([BATCH, 7 * 7 * 64], np.int32))
    return net.dense(net.op("Relu", net.dense(x, 7 * 7 * 64, 128)), 128, CLASSES)


NETWORKS: list[Callable[[Network], str]] = [perceptron, convnet]


def main() -> None:
    args = duel_parser(__doc__).parse_args()
    library = Library(args.prefix / "lib/libtensorflow.so.2")
    for layers in NETWORKS:
        net = Network(library)
        job = net.training_step(layers(net))
        ours, ratio = duel(args, job, Schedule(args.threads, args.rounds))
        print(
            f"{layers.__name__}: {1e3 * ours.latency:.3f} ms a step, "
            f"{ratio.latency:.2f} times as fast"
        )


if __name__ == "__main__":
    main()
