"""As much of TensorFlow's C API as the GPU benchmark needs, through ctypes."""

import ctypes as c
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
# An argument or a result of a C function, or its ctypes type.
Foreign = Any
POINTER = c.c_void_p
TF_FLOAT, TF_INT32 = 1, 3


class Output(c.Structure):
    _fields_ = [("operation", POINTER), ("index", c.c_int)]


def array_of(kind: Foreign, items: Sequence[Foreign]) -> Foreign:
    return (kind * len(items))(*items)


class Library:
    """Pointers are passed and returned as `c_void_p`. `STATUS` among the arguments stands for a status to check."""

    STATUS = object()

    def __init__(self, path: Path) -> None:
        self.dll = c.CDLL(str(path))
        self.status = self.call("TF_NewStatus")

    def call(self, name: str, *args: Foreign, returns: Foreign = POINTER) -> Foreign:
        function = getattr(self.dll, name)
        function.restype = returns
        result = function(*(self.status if arg is self.STATUS else arg for arg in args))
        if any(arg is self.STATUS for arg in args) and self.dll.TF_GetCode(self.status):
            raise RuntimeError(self.call("TF_Message", self.status, returns=c.c_char_p).decode())
        return POINTER(result) if returns is POINTER else result

    def tensor(self, values: Array) -> Foreign:
        dtype = TF_INT32 if values.dtype == np.int32 else TF_FLOAT
        dims = array_of(c.c_int64, values.shape)
        tensor = self.call("TF_AllocateTensor", dtype, dims, values.ndim, c.c_size_t(values.nbytes))
        c.memmove(self.call("TF_TensorData", tensor), values.ctypes.data, values.nbytes)
        return tensor

    def floats(self, tensor: Foreign) -> Array:
        """A flat copy of a float tensor."""
        size = self.call("TF_TensorByteSize", tensor, returns=c.c_size_t)
        return np.frombuffer(c.string_at(self.call("TF_TensorData", tensor), size), np.float32)


class Model:
    """A SavedModel in a session on one device."""

    def __init__(self, library: Library, directory: Path, device: str) -> None:
        self.library, call = library, library.call
        self.graph = call("TF_NewGraph")
        os.environ["FERROFLOW_DEVICE"] = device
        tags = array_of(c.c_char_p, [b"serve"])
        where = (bytes(directory), tags, 1, self.graph, None, library.STATUS)
        self.session = call("TF_LoadSessionFromSavedModel", call("TF_NewSessionOptions"), None, *where)
        del os.environ["FERROFLOW_DEVICE"]

    def output(self, name: str) -> Output:
        node, index = name.split(":")
        return Output(self.library.call("TF_GraphOperationByName", self.graph, node.encode()), int(index))

    def run(self, feeds: dict[str, Foreign], fetches: Sequence[str], targets: Sequence[Foreign] = ()) -> list[Foreign]:
        """Takes and gives `TF_Tensor`s."""
        results = (POINTER * len(fetches))()
        inputs, outputs = (array_of(Output, [self.output(name) for name in names]) for names in (feeds, fetches))
        self.library.call(
            "TF_SessionRun",
            *(self.session, None, inputs, array_of(POINTER, list(feeds.values())), len(feeds)),
            *(outputs, results, len(fetches), array_of(POINTER, targets), len(targets), None, self.library.STATUS),
        )
        return [POINTER(result) for result in results]

    def float_variables(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The node and the shape of each."""
        call, status, position = self.library.call, self.library.STATUS, c.c_size_t(0)
        while node := call("TF_GraphNextOperation", self.graph, c.byref(position)):
            if call("TF_OperationOpType", node, returns=c.c_char_p) != b"VarHandleOp":
                continue
            dtype, dims = c.c_int(), array_of(c.c_int64, [-1] * 8)
            call("TF_OperationGetAttrType", node, b"dtype", c.byref(dtype), status)
            call("TF_OperationGetAttrShape", node, b"shape", dims, len(dims), status)
            if dtype.value == TF_FLOAT:
                name = call("TF_OperationName", node, returns=c.c_char_p).decode()
                yield name, tuple(size for size in dims if size >= 0)

    def assign(self, values: dict[str, Array]) -> None:
        call = self.library.call

        def add(op: str, name: str, inputs: Sequence[str]) -> Foreign:
            description = call("TF_NewOperation", self.graph, op.encode(), name.encode())
            for each in inputs:
                call("TF_AddInput", description, self.output(each))
            call("TF_SetAttrType", description, b"dtype", TF_FLOAT)
            return call("TF_FinishOperation", description, self.library.STATUS)

        feeds, targets = {}, []
        for name, value in values.items():
            add("Placeholder", f"{name}/seeded", [])
            targets.append(add("AssignVariableOp", f"{name}/seed", [f"{name}:0", f"{name}/seeded:0"]))
            feeds[f"{name}/seeded:0"] = self.library.tensor(value)
        self.run(feeds, [], targets)
        self.delete(list(feeds.values()))

    def delete(self, tensors: Sequence[Foreign]) -> None:
        for tensor in tensors:
            self.library.call("TF_DeleteTensor", tensor)
