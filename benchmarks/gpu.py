"""Checks ResNet-50 and DistilBERT on the GPU against PyTorch in float64, and times them, MatMul and
updates of variables beside eager PyTorch.

The models are made from seeds. A model's time runs from inputs on the host to outputs on the host.
"""

import argparse
import ctypes as c
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from c_api import POINTER, Array, Library
from gpu_models import SIZES, SUBJECTS, GraphLayers, Size, Subject, TorchLayers
from graphs import Builder

Runner = Callable[[list[Array]], list[Array]]


class Precision(NamedTuple):
    dtype: str
    allows_tf32: bool
    # Of the largest output.
    tolerance: float


PRECISIONS = {
    "float32": Precision("float32", False, 1e-4),
    "tf32": Precision("float32", True, 1e-2),
    "float16": Precision("float16", False, 2e-2),
}


class Setup(NamedTuple):
    library: Library
    # The module, or None.
    torch: Any
    has_cuda: bool
    size: Size
    precision: Precision

    def allow_tf32(self) -> None:
        """Or forbids it, on both sides."""
        allows = self.precision.allows_tf32
        os.environ["FERROFLOW_TF32"] = str(int(allows))
        if self.has_cuda:
            backends = self.torch.backends
            backends.cuda.matmul.allow_tf32 = backends.cudnn.allow_tf32 = allows

    def open_session(self, builder: Builder, device: str) -> None:
        call = self.library.call
        os.environ["FERROFLOW_DEVICE"] = device
        options = call("TF_NewSessionOptions")
        builder.session = call("TF_NewSession", builder.graph, options, self.library.STATUS)
        del os.environ["FERROFLOW_DEVICE"]

    def milliseconds(self, *runs: Callable[[], object]) -> list[float]:
        """The median time of each, taken in alternating rounds after a warm-up."""
        rounds, warm_ups, turns = (4, 3, 12) if self.has_cuda else (1, 0, 1)
        times: list[list[float]] = [[] for _ in runs]
        for _ in range(rounds):
            for run, own in zip(runs, times, strict=True):
                for turn in range(warm_ups + turns):
                    start = time.perf_counter()
                    run()
                    if turn >= warm_ups:
                        own.append(1000 * (time.perf_counter() - start))
        return [statistics.median(own) for own in times]


class GraphModel:
    """A subject in a session on a device such as `GPU:0`."""

    def __init__(self, setup: Setup, subject: Subject, device: str) -> None:
        self.library = library = setup.library
        self.builder = builder = Builder(library)
        self.inputs = [
            builder.op("Placeholder", dtype=example.dtype, shape=(-1, *example.shape[1:]))
            for example in subject.draw(np.random.default_rng(0), setup.size, 1)
        ]
        layers = GraphLayers(builder, setup.precision.dtype)
        self.outputs = subject.define(layers, setup.size, *self.inputs)
        setup.open_session(builder, device)

    def feeds(self, arrays: list[Array]) -> dict[str, object]:
        return dict(zip(self.inputs, map(self.library.tensor, arrays), strict=True))

    def __call__(self, arrays: list[Array]) -> list[Array]:
        feeds = self.feeds(arrays)
        results = self.builder.run(feeds, self.outputs)
        values = [self.library.values(result) for result in results]
        self.builder.delete([*results, *feeds.values()])
        return values

    def prepared(self, arrays: list[Array]) -> Callable[[], None]:
        """A run whose inputs are tensors already, and whose outputs stay so."""
        feeds = self.feeds(arrays)
        return lambda: self.builder.delete(self.builder.run(feeds, self.outputs))


def torch_model(setup: Setup, subject: Subject, dtype: str) -> Runner:
    # cuDNN's tensor cores are faster with the channels last, and its other kernels are not.
    is_channels_last = dtype == "float16" or setup.precision.allows_tf32
    layers = TorchLayers(setup.torch, "cuda" if setup.has_cuda else "cpu", dtype, is_channels_last)

    def run(arrays: list[Array]) -> list[Array]:
        inputs = [setup.torch.from_numpy(array).to(layers.device) for array in arrays]
        return [out.cpu().numpy().ravel() for out in subject.define(layers, setup.size, *inputs)]

    return run


def relative_error(got: Array, want: Array) -> float:
    return float(np.abs(got - want).max() / np.abs(want).max())


def report(is_right: bool, findings: str, milliseconds: list[float]) -> None:
    ours, theirs = milliseconds
    print(
        f"{'right' if is_right else 'WRONG'} {findings};",
        f"{ours:.2f} ms against {theirs:.2f} ms, {theirs / ours:.2f} times as fast",
    )


def compare_model(setup: Setup, name: str, batches: list[int]) -> bool:
    subject, random = SUBJECTS[name], np.random.default_rng(1)
    gpu = GraphModel(setup, subject, "GPU:0")
    if setup.torch:
        rival = torch_model(setup, subject, setup.precision.dtype)
        exact = torch_model(setup, subject, "float64")
    else:
        rival = exact = GraphModel(setup, subject, "CPU:0")

    def compare(batch: int) -> bool:
        errors: list[list[float]] = []
        # The first run is direct, the second is recorded, and the third is a replay.
        for _ in range(3):
            arrays = subject.draw(random, setup.size, batch)
            want = np.concatenate(exact(arrays))
            errors += [[relative_error(np.concatenate(run(arrays)), want) for run in (gpu, rival)]]
        error, rival_error = np.max(errors, axis=0)
        is_right = bool(error <= setup.precision.tolerance)
        times = setup.milliseconds(gpu.prepared(arrays), lambda: rival(arrays))
        report(
            is_right, f"{name}, batch {batch}: error {error:.1e} against {rival_error:.1e}", times
        )
        return is_right

    return all([compare(batch) for batch in batches])


def compare_matmul(setup: Setup, size: int) -> bool:
    """Both sides read PyTorch's memory, which reaches the library through DLPack."""
    library, torch = setup.library, setup.torch
    call, status = library.call, library.STATUS
    context = call("TFE_NewContext", call("TFE_NewContextOptions"), status)
    a, b, want = (torch.randn(size, size, device="cuda") for _ in range(3))
    capsules = [torch.utils.dlpack.to_dlpack(matrix) for matrix in (a, b)]
    c.pythonapi.PyCapsule_GetPointer.restype = POINTER
    managed = [
        POINTER(c.pythonapi.PyCapsule_GetPointer(c.py_object(each), b"dltensor"))
        for each in capsules
    ]
    # The handles are never deleted, so the capsules keep the duty of releasing the memory.
    operands = [call("TFE_HandleFromDLPack", each, status, context) for each in managed]
    is_shared = call("TFE_TensorHandleDevicePointer", operands[0], status).value == a.data_ptr()

    def multiply() -> c.c_void_p:
        op, product = call("TFE_NewOp", context, b"MatMul", status), POINTER()
        call("TFE_OpSetDevice", op, b"/device:GPU:0", status)
        for operand in operands:
            call("TFE_OpAddInput", op, operand, status)
        call("TFE_Execute", op, c.byref(product), c.byref(c.c_int(1)), status)
        call("TFE_DeleteOp", op)
        call("TFE_TensorHandleDevicePointer", product, status)
        return product

    def through_cublas() -> None:
        torch.matmul(a, b, out=want)
        torch.cuda.synchronize()

    times = setup.milliseconds(lambda: call("TFE_DeleteTensorHandle", multiply()), through_cublas)
    got = library.values(call("TFE_TensorHandleResolve", multiply(), status))
    error = relative_error(got, want.cpu().numpy().ravel())
    is_right = bool(is_shared and error <= setup.precision.tolerance)
    report(is_right, f"MatMul {size}, on shared memory: error {error:.1e}", times)
    return is_right


def compare_updates(setup: Setup, count: int) -> bool:
    """A chain of element-wise ops, and a step of Adam, on variables of `count` floats."""
    torch, builder, dtype = setup.torch, Builder(setup.library), np.dtype("f")
    op, start = builder.op, np.random.default_rng(2).random(count, np.float32)
    x, weights, m, v = (
        op("VarHandleOp", dtype=dtype, shape=(count,), shared_name=name) for name in "xwmv"
    )
    fed = builder.fed(start)
    values = [(x, fed), (weights, fed), (m, op("ZerosLike", fed)), (v, op("ZerosLike", fed))]
    assignments = [op("AssignVariableOp", *each, dtype=dtype) for each in values]
    old = op("ReadVariableOp", x, dtype=dtype)
    new = op("Tanh", op("Sub", op("Mul", op("Sigmoid", old), op("Exp", op("Neg", old))), old))
    scalars = (np.array(each, dtype) for each in (0.9, 0.999, 0.01, 0.9, 0.999, 0))
    # A gradient that is assigned is no constant, and so is read from the card like PyTorch's.
    gradient = op(
        "ReadVariableOp", x, dtype=dtype, after=[op("AssignVariableOp", x, old, dtype=dtype)]
    )
    steps = [
        ("six element-wise ops", x, op("AssignVariableOp", x, new, dtype=dtype)),
        ("Adam", weights, op("ResourceApplyAdam", weights, m, v, *scalars, gradient)),
    ]
    setup.open_session(builder, "GPU:0")
    builder.run({fed: setup.library.tensor(start)}, [], assignments)

    their_x, their_weights = (torch.from_numpy(start).cuda() for _ in range(2))
    adam = torch.optim.Adam([their_weights], lr=0.01, eps=0, fused=True)

    def chain() -> Array:
        nonlocal their_x
        their_x = (their_x.sigmoid() * (-their_x).exp() - their_x).tanh()
        return np.array(their_x[:1000].cpu())

    def descend() -> Array:
        their_weights.grad = their_x
        adam.step()
        return np.array(their_weights[:1000].cpu())

    def stepper(variable: str, step: str) -> Callable[[], Array]:
        value = op("ReadVariableOp", variable, dtype=dtype, after=[step])
        head = op("Slice", value, np.array([0]), np.array([1000]))
        return lambda: setup.library.values(builder.run({}, [head])[0])

    pairs = [
        (stepper(*step[1:]), rival) for step, rival in zip(steps, [chain, descend], strict=True)
    ]
    errors = [relative_error(ours(), rival()) for ours, rival in pairs]
    for (name, *_), pair, error in zip(steps, pairs, errors, strict=True):
        findings = f"{name} on {count} floats: error {error:.1e}"
        report(error <= setup.precision.tolerance, findings, setup.milliseconds(*pair))
    return max(errors) <= setup.precision.tolerance


def start_torch() -> tuple[Any, bool]:
    """PyTorch, if there is one, and whether it has a GPU. Says what the rival is."""
    try:
        torch: Any = importlib.import_module("torch")
    except (ImportError, OSError) as error:
        print(f"PyTorch cannot be imported ({error}), so the rival is ferroflow on the CPU.")
        return None, False
    torch.set_grad_enabled(False)
    if not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} has no CUDA here, so it runs on the CPU.")
        return torch, False
    torch.backends.cudnn.benchmark = True
    print(f"The rival is PyTorch {torch.__version__}, on the {torch.cuda.get_device_name()}.")
    return torch, True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libtensorflow.so.2")
    parser.add_argument(
        "--size",
        choices=SIZES,
        help="small has the same layers, but narrower. It is the default where PyTorch has no GPU",
    )
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32], metavar="N")
    parser.add_argument(
        "--precisions",
        choices=PRECISIONS,
        nargs="+",
        help="for both sides. The default is all, or float32 where PyTorch has no GPU",
    )
    args = parser.parse_args()

    # PyTorch shares the card, but never runs while ferroflow records.
    os.environ.setdefault("FERROFLOW_GPU_REPLAY", "1")
    torch, has_cuda = start_torch()
    size = args.size or ("full" if has_cuda else "small")
    if not has_cuda:
        print("Each time is of one run, and is no comparison of GPUs. Only the models are run.")
    library, results = Library(args.library.absolute()), []
    for name in args.precisions or (PRECISIONS if has_cuda else ["float32"]):
        print(f"In {name}, at {size} size:")
        setup = Setup(library, torch, has_cuda, SIZES[size], PRECISIONS[name])
        setup.allow_tf32()
        results += [compare_model(setup, subject, args.batches) for subject in SUBJECTS]
        if has_cuda and name == "float32":
            results += [compare_matmul(setup, 4096), compare_updates(setup, 1 << 25)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
