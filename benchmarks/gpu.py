"""Checks ResNet-50 and DistilBERT on the GPU against PyTorch, and times them and MatMul beside
eager PyTorch and cuBLAS.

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


class Setup(NamedTuple):
    library: Library
    # The module, or None.
    torch: Any
    has_cuda: bool
    size: Size
    tolerance: float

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
        self.outputs = subject.define(GraphLayers(builder), setup.size, *self.inputs)
        os.environ["FERROFLOW_DEVICE"] = device
        options = library.call("TF_NewSessionOptions")
        builder.session = library.call("TF_NewSession", builder.graph, options, library.STATUS)
        del os.environ["FERROFLOW_DEVICE"]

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


def torch_model(setup: Setup, subject: Subject) -> Runner:
    layers = TorchLayers(setup.torch, "cuda" if setup.has_cuda else "cpu")

    def run(arrays: list[Array]) -> list[Array]:
        inputs = [setup.torch.from_numpy(array).to(layers.device) for array in arrays]
        return [out.cpu().numpy().ravel() for out in subject.define(layers, setup.size, *inputs)]

    return run


def relative_error(got: Array, want: Array) -> float:
    return float(np.abs(got - want).max() / np.abs(want).max())


def compare_model(setup: Setup, name: str, batches: list[int]) -> bool:
    subject, random = SUBJECTS[name], np.random.default_rng(1)
    gpu = GraphModel(setup, subject, "GPU:0")
    rival = torch_model(setup, subject) if setup.torch else GraphModel(setup, subject, "CPU:0")

    def compare(batch: int) -> bool:
        errors: list[float] = []
        # The first run is direct, the second is recorded, and the third is a replay.
        for _ in range(3):
            arrays = subject.draw(random, setup.size, batch)
            errors += map(relative_error, gpu(arrays), rival(arrays))
        ours, theirs = setup.milliseconds(gpu.prepared(arrays), lambda: rival(arrays))
        is_right = all(error <= setup.tolerance for error in errors)
        print(
            f"{'right' if is_right else 'WRONG'} {name}, batch {batch}:",
            f"error {np.max(errors):.1e} of the largest output;",
            f"{ours:.2f} ms against {theirs:.2f} ms, {theirs / ours:.2f} times as fast",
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

    ours, theirs = setup.milliseconds(
        lambda: call("TFE_DeleteTensorHandle", multiply()), through_cublas
    )
    got = library.values(call("TFE_TensorHandleResolve", multiply(), status))
    error = relative_error(got, want.cpu().numpy().ravel())
    is_right = is_shared and error <= setup.tolerance
    print(
        f"{'right' if is_right else 'WRONG'} MatMul {size}: error {error:.1e};",
        f"{ours:.2f} ms against {theirs:.2f} ms; no copy: {is_shared}",
    )
    return bool(is_right)


def start_torch(allows_tf32: bool) -> tuple[Any, bool]:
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
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32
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
    parser.add_argument("--tf32", action="store_true", help="allow TF32 on both sides")
    args = parser.parse_args()

    os.environ.update(FERROFLOW_GPU="1", FERROFLOW_TF32=str(int(args.tf32)))
    # PyTorch shares the card, but never runs while ferroflow records.
    os.environ.setdefault("FERROFLOW_GPU_REPLAY", "1")
    torch, has_cuda = start_torch(args.tf32)
    size = args.size or ("full" if has_cuda else "small")
    print(f"The models are of {size} size, in {'TF32' if args.tf32 else 'float32'}.")
    if not has_cuda:
        print("Each time is of one run, and is no comparison of GPUs. MatMul is left out.")
    tolerance = 1e-2 if args.tf32 else 1e-4
    setup = Setup(Library(args.library.absolute()), torch, has_cuda, SIZES[size], tolerance)
    results = [compare_model(setup, name, args.batches) for name in SUBJECTS]
    if has_cuda:
        results += [compare_matmul(setup, rows) for rows in (4096, 8192)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
