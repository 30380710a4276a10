"""ResNet-50 and DistilBERT with weights from seeds, as a graph and in PyTorch."""

import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from c_api import Array, Foreign
from graphs import Builder

# A tensor's name in a graph, or PyTorch's tensor.
Value = Any
BATCH_NORM_EPSILON, LAYER_NORM_EPSILON = 1e-5, 1e-12


class Size(NamedTuple):
    pixels: int
    channels: int
    vocabulary: int
    tokens: int
    heads: int
    head_width: int


SIZES = {"full": Size(224, 64, 30522, 128, 12, 64), "small": Size(32, 4, 500, 16, 2, 16)}


@cache
def weight(name: str, *shape: int) -> Array:
    """Scaled so that activations neither die out nor saturate."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if name.endswith(("scale", "variance")):
        return random.uniform(0.7, 1.3, shape).astype(np.float32)
    scale = np.prod(shape[:-1]) ** -0.5 if name.endswith("kernel") else 0.1
    return random.standard_normal(shape, np.float32) * np.float32(scale)


def batch_norm_weights(name: str, channels: int) -> list[Array]:
    return [weight(f"{name}/{part}", channels) for part in ("scale", "offset", "mean", "variance")]


class Layers(Protocol):
    """Images are given channels last, and `name` picks a layer's weights. Inputs and results are
    `float32`, whatever the type in between."""

    def image(self, x: Value) -> Value: ...
    def conv_bn(
        self, name: str, x: Value, taps: int, inputs: int, outputs: int, stride: int
    ) -> Value: ...
    def max_pool(self, x: Value) -> Value: ...
    def mean_pixel(self, x: Value) -> Value: ...
    def embed(self, ids: Value, size: Size) -> Value: ...
    def attend(self, q: Value, k: Value, v: Value, mask: Value, size: Size) -> Value: ...
    def first_token(self, x: Value) -> Value: ...
    def dense(self, name: str, x: Value, inputs: int, outputs: int) -> Value: ...
    def layer_norm(self, name: str, x: Value, width: int) -> Value: ...
    def add(self, a: Value, b: Value) -> Value: ...
    def relu(self, x: Value) -> Value: ...
    def gelu(self, x: Value) -> Value: ...
    def result(self, x: Value) -> Value: ...


def resnet50(net: Layers, size: Size, images: Value) -> list[Value]:
    """As in Keras, a block strides in its first convolution."""
    depth = size.channels
    x = net.max_pool(net.relu(net.conv_bn("stem", net.image(images), 7, 3, depth, 2)))
    for stage, blocks in enumerate((3, 4, 6, 3)):
        narrow = size.channels << stage
        for block in range(blocks):
            name, stride = f"{stage}/{block}", 2 if stage and not block else 1
            y = net.relu(net.conv_bn(f"{name}/in", x, 1, depth, narrow, stride))
            y = net.relu(net.conv_bn(f"{name}/middle", y, 3, narrow, narrow, 1))
            y = net.conv_bn(f"{name}/out", y, 1, narrow, 4 * narrow, 1)
            if not block:
                x = net.conv_bn(f"{name}/shortcut", x, 1, depth, 4 * narrow, stride)
            x, depth = net.relu(net.add(x, y)), 4 * narrow
    return [net.result(net.dense("classes", net.mean_pixel(x), depth, 1000))]


def distilbert(net: Layers, size: Size, ids: Value, mask: Value) -> list[Value]:
    """The last hidden state, and the logits of two classes."""
    width = size.heads * size.head_width
    x = net.layer_norm("embeddings", net.embed(ids, size), width)
    for layer in range(6):
        q, k, v = (net.dense(f"{layer}/{part}", x, width, width) for part in "qkv")
        y = net.dense(f"{layer}/out", net.attend(q, k, v, mask, size), width, width)
        x = net.layer_norm(f"{layer}/attended", net.add(y, x), width)
        y = net.gelu(net.dense(f"{layer}/wide", x, width, 4 * width))
        y = net.dense(f"{layer}/narrow", y, 4 * width, width)
        x = net.layer_norm(f"{layer}/fed", net.add(y, x), width)
    pooled = net.relu(net.dense("pooler", net.first_token(x), width, width))
    return [net.result(x), net.result(net.dense("labels", pooled, width, 2))]


def draw_images(random: np.random.Generator, size: Size, batch: int) -> list[Array]:
    return [random.standard_normal((batch, size.pixels, size.pixels, 3), np.float32)]


def draw_tokens(random: np.random.Generator, size: Size, batch: int) -> list[Array]:
    mask = np.arange(size.tokens) < random.integers(size.tokens // 2, size.tokens, (batch, 1))
    return [random.integers(0, size.vocabulary, mask.shape, np.int32), mask.astype(np.int32)]


class Subject(NamedTuple):
    define: Callable[..., list[Value]]
    draw: Callable[[np.random.Generator, Size, int], list[Array]]


SUBJECTS = {
    "ResNet-50": Subject(resnet50, draw_images),
    "DistilBERT": Subject(distilbert, draw_tokens),
}


def ints(values: object) -> Array:
    return np.array(values, np.int32)


class GraphLayers:
    """In the plain ops that Keras exports. As there, normalising is always in `float32`."""

    def __init__(self, builder: Builder, dtype: str) -> None:
        self.op, self.dtype = builder.op, np.dtype(dtype)

    def weight(self, name: str, *shape: int) -> Array:
        return weight(name, *shape).astype(self.dtype)

    def number(self, value: float) -> Array:
        return np.array(value, self.dtype)

    def narrow(self, x: Value) -> Value:
        return x if self.dtype == np.float32 else self.op("Cast", x, DstT=self.dtype)

    def result(self, x: Value) -> Value:
        return x if self.dtype == np.float32 else self.op("Cast", x, DstT=np.dtype("f"))

    def image(self, x: Value) -> Value:
        return self.narrow(x)

    def pad(self, x: Value, pixels: int) -> Value:
        return self.op("Pad", x, ints([[0, 0], [pixels] * 2, [pixels] * 2, [0, 0]]))

    def conv_bn(
        self, name: str, x: Value, taps: int, inputs: int, outputs: int, stride: int
    ) -> Value:
        kernel = self.weight(f"{name}/kernel", taps, taps, inputs, outputs)
        x, padding = (self.pad(x, taps // 2), "VALID") if taps > 3 else (x, "SAME")
        x = self.op("Conv2D", x, kernel, strides=[1, stride, stride, 1], padding=padding)
        parameters = batch_norm_weights(name, outputs)
        return self.op(
            "FusedBatchNormV3", x, *parameters, is_training=False, epsilon=BATCH_NORM_EPSILON
        )

    def max_pool(self, x: Value) -> Value:
        return self.op(
            "MaxPool", self.pad(x, 1), ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="VALID"
        )

    def mean_pixel(self, x: Value) -> Value:
        return self.op("Mean", x, ints([1, 2]))

    def embed(self, ids: Value, size: Size) -> Value:
        width = size.heads * size.head_width
        words = self.op("GatherV2", self.weight("words", size.vocabulary, width), ids, ints(0))
        return self.add(words, self.weight("positions", size.tokens, width))

    def attend(self, q: Value, k: Value, v: Value, mask: Value, size: Size) -> Value:
        op, swap = self.op, ints([0, 2, 1, 3])
        by_head = ints([-1, size.tokens, size.heads, size.head_width])
        q, k, v = (op("Transpose", op("Reshape", each, by_head), swap) for each in (q, k, v))
        scores = op(
            "BatchMatMulV2", op("Mul", q, self.number(size.head_width**-0.5)), k, adj_y=True
        )
        mask = op("Reshape", op("Cast", mask, DstT=self.dtype), ints([-1, 1, 1, size.tokens]))
        penalty = op("Mul", op("Sub", self.number(1), mask), self.number(-6e4))
        mixed = op("BatchMatMulV2", op("Softmax", self.add(scores, penalty)), v)
        merged = ints([-1, size.tokens, size.heads * size.head_width])
        return op("Reshape", op("Transpose", mixed, swap), merged)

    def first_token(self, x: Value) -> Value:
        bounds = (ints([0, 0]), ints([0, 1]), ints([1, 1]))
        return self.op("StridedSlice", x, *bounds, begin_mask=1, end_mask=1, shrink_axis_mask=2)

    def dense(self, name: str, x: Value, inputs: int, outputs: int) -> Value:
        product = self.op("BatchMatMulV2", x, self.weight(f"{name}/kernel", inputs, outputs))
        return self.op("BiasAdd", product, self.weight(f"{name}/bias", outputs))

    def layer_norm(self, name: str, x: Value, width: int) -> Value:
        op, x = self.op, self.result(x)
        mean = op("Mean", x, ints([-1]), keep_dims=True)
        variance = op("Mean", op("SquaredDifference", x, mean), ints([-1]), keep_dims=True)
        factor = op("Rsqrt", self.add(variance, np.array(LAYER_NORM_EPSILON, np.float32)))
        factor = op("Mul", factor, weight(f"{name}/scale", width))
        offset = op("Sub", weight(f"{name}/offset", width), op("Mul", mean, factor))
        return self.narrow(self.add(op("Mul", x, factor), offset))

    def add(self, a: Value, b: Value) -> Value:
        return self.op("AddV2", a, b)

    def relu(self, x: Value) -> Value:
        return self.op("Relu", x)

    def gelu(self, x: Value) -> Value:
        share = self.add(self.number(1), self.op("Erf", self.op("RealDiv", x, self.number(2**0.5))))
        return self.op("Mul", self.op("Mul", self.number(0.5), x), share)


class TorchLayers:
    """In the functions that PyTorch's own modules call."""

    def __init__(self, torch: Foreign, device: str, dtype: str, is_channels_last: bool) -> None:
        self.torch, self.nn, self.device = torch, torch.nn.functional, device
        self.dtype = getattr(torch, dtype)
        self.layout = torch.channels_last if is_channels_last else torch.contiguous_format
        self.weights: dict[str, list[Value]] = {}

    def load(self, name: str, make: Callable[[], list[Array]]) -> list[Value]:
        if name not in self.weights:
            tensors = map(self.torch.from_numpy, map(np.ascontiguousarray, make()))
            self.weights[name] = [self.laid_out(each.to(self.device)) for each in tensors]
        return self.weights[name]

    def laid_out(self, x: Value) -> Value:
        x = x.to(self.dtype)
        return x.contiguous(memory_format=self.layout) if x.ndim == 4 else x

    def image(self, x: Value) -> Value:
        return self.laid_out(x.permute(0, 3, 1, 2))

    def result(self, x: Value) -> Value:
        return x.float()

    def conv_bn(
        self, name: str, x: Value, taps: int, inputs: int, outputs: int, stride: int
    ) -> Value:
        kernel, scale, offset, mean, variance = self.load(
            name,
            lambda: [
                weight(f"{name}/kernel", taps, taps, inputs, outputs).transpose(3, 2, 0, 1),
                *batch_norm_weights(name, outputs),
            ],
        )
        x = self.nn.conv2d(x, kernel, stride=stride, padding=taps // 2)
        return self.nn.batch_norm(x, mean, variance, scale, offset, eps=BATCH_NORM_EPSILON)

    def max_pool(self, x: Value) -> Value:
        return self.nn.max_pool2d(x, 3, 2, 1)

    def mean_pixel(self, x: Value) -> Value:
        return x.mean((2, 3))

    def embed(self, ids: Value, size: Size) -> Value:
        width = size.heads * size.head_width
        words, positions = self.load(
            "tables",
            lambda: [
                weight("words", size.vocabulary, width),
                weight("positions", size.tokens, width),
            ],
        )
        return self.nn.embedding(ids, words) + positions

    def attend(self, q: Value, k: Value, v: Value, mask: Value, size: Size) -> Value:
        q, k, v = (each.unflatten(2, (size.heads, -1)).transpose(1, 2) for each in (q, k, v))
        mixed = self.nn.scaled_dot_product_attention(q, k, v, mask[:, None, None].bool())
        return mixed.transpose(1, 2).flatten(2)

    def first_token(self, x: Value) -> Value:
        return x[:, 0]

    def dense(self, name: str, x: Value, inputs: int, outputs: int) -> Value:
        parameters = self.load(
            name,
            lambda: [weight(f"{name}/kernel", inputs, outputs).T, weight(f"{name}/bias", outputs)],
        )
        return self.nn.linear(x, *parameters)

    def layer_norm(self, name: str, x: Value, width: int) -> Value:
        parameters = self.load(
            name, lambda: [weight(f"{name}/{part}", width) for part in ("scale", "offset")]
        )
        return self.nn.layer_norm(x, (width,), *parameters, LAYER_NORM_EPSILON)

    def add(self, a: Value, b: Value) -> Value:
        return a + b

    def relu(self, x: Value) -> Value:
        return x.relu_()

    def gelu(self, x: Value) -> Value:
        return self.nn.gelu(x)
