"""As much of TensorFlow's C API as the benchmarks need, through ctypes."""

import ctypes as c
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
# An argument or a result of a C function, or its ctypes type.
Foreign = Any
POINTER = c.c_void_p
TF_FLOAT = 1
DTYPES = {
    "float32": TF_FLOAT,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "complex64": 8,
    "int64": 9,
    "bool": 10,
    "float16": 19,
}


class Output(c.Structure):
    _fields_ = [("operation", POINTER), ("index", c.c_int)]


def dtype_name(code: int) -> str:
    return {number: name for name, number in DTYPES.items()}[code]


def array_of(kind: Foreign, items: Sequence[Foreign]) -> Foreign:
    return (kind * len(items))(*items)


class Library:
    """Pointers are passed and returned as `c_void_p`. `STATUS` among the arguments stands for a
    status to check."""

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
        dtype, dims = DTYPES[values.dtype.name], array_of(c.c_int64, values.shape)
        tensor = self.call("TF_AllocateTensor", dtype, dims, values.ndim, c.c_size_t(values.nbytes))
        c.memmove(self.call("TF_TensorData", tensor), values.ctypes.data, values.nbytes)
        return tensor

    def values(self, tensor: Foreign) -> Array:
        """A flat copy of a tensor."""
        size = self.call("TF_TensorByteSize", tensor, returns=c.c_size_t)
        dtype = dtype_name(self.dll.TF_TensorType(tensor))
        return np.frombuffer(c.string_at(self.call("TF_TensorData", tensor), size), dtype)


class Session:
    """A graph, whose tensors go by names such as `add:0`, and a session that runs it."""

    def __init__(self, library: Library, graph: Foreign, session: Foreign) -> None:
        self.library, self.graph, self.session = library, graph, session

    def output(self, name: str) -> Output:
        node, index = name.split(":")
        return Output(
            self.library.call("TF_GraphOperationByName", self.graph, node.encode()), int(index)
        )

    def run(
        self, feeds: dict[str, Foreign], fetches: Sequence[str], targets: Sequence[str] = ()
    ) -> list[Foreign]:
        """Takes and gives `TF_Tensor`s."""
        inputs, outputs = (
            array_of(Output, [self.output(name) for name in names]) for names in (feeds, fetches)
        )
        nodes = array_of(POINTER, [self.output(name).operation for name in targets])
        results, status = (POINTER * len(fetches))(), self.library.STATUS
        given = (inputs, array_of(POINTER, list(feeds.values())), len(feeds))
        wanted = (outputs, results, len(fetches), nodes, len(targets))
        self.library.call("TF_SessionRun", self.session, None, *given, *wanted, None, status)
        return [POINTER(result) for result in results]

    def delete(self, tensors: Sequence[Foreign]) -> None:
        for tensor in tensors:
            self.library.call("TF_DeleteTensor", tensor)
