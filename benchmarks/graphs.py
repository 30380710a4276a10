"""Builds graphs through the C API."""

import ctypes as c
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from c_api import DTYPES, POINTER, Array, Foreign, Library, Output, Session, array_of

Attr: TypeAlias = bool | int | float | str | list[int] | tuple[int, ...] | np.dtype | Array
# A tensor's name, a list of names, or a constant.
Input: TypeAlias = str | list[str] | Array


class Buffer(c.Structure):
    _fields_ = [("data", POINTER), ("length", c.c_size_t)]


class Builder(Session):
    """Adds nodes to a graph. A tuple among the attributes is a shape."""

    def __init__(self, library: Library, graph: Foreign = None) -> None:
        super().__init__(library, graph or library.call("TF_NewGraph"), None)
        self.feeds: dict[str, Array] = {}
        self.count = 0

    def op(self, op: str, *inputs: Input, after: Sequence[str] = (), **attrs: Attr) -> str:
        """The name of the new node's first output."""
        given = [
            self.op("Const", value=each, dtype=each.dtype) if isinstance(each, np.ndarray) else each
            for each in inputs
        ]
        self.count += 1
        call, name = self.library.call, f"{op}_{self.count}"
        description = call("TF_NewOperation", self.graph, op.encode(), name.encode())
        for each in given:
            if isinstance(each, list):
                call(
                    "TF_AddInputList",
                    description,
                    array_of(Output, list(map(self.output, each))),
                    len(each),
                )
            else:
                call("TF_AddInput", description, self.output(each))
        for each in after:
            call("TF_AddControlInput", description, POINTER(self.output(each).operation))
        for key, value in attrs.items():
            kind, *arguments = self.encode(value)
            call(f"TF_SetAttr{kind}", description, key.encode(), *arguments)
        call("TF_FinishOperation", description, self.library.STATUS)
        return f"{name}:0"

    def encode(self, value: Attr) -> tuple[Foreign, ...]:
        """The end of the name of the function that sets such an attribute, and its last
        arguments."""
        match value:
            case bool():
                return "Bool", value
            case int():
                return "Int", c.c_int64(value)
            case float():
                return "Float", c.c_float(value)
            case str():
                return "String", value.encode(), c.c_size_t(len(value))
            case list() | tuple():
                return (
                    "IntList" if isinstance(value, list) else "Shape",
                    array_of(c.c_int64, value),
                    len(value),
                )
            case np.dtype():
                return "Type", DTYPES[value.name]
            case _:
                return "Tensor", self.library.tensor(value), self.library.STATUS

    def fed(self, value: Array) -> str:
        """A placeholder, which `feeds` gives this value."""
        name = self.op("Placeholder", dtype=value.dtype, shape=value.shape)
        self.feeds[name] = value
        return name

    def gradients(self, y: str, xs: Sequence[str]) -> list[str]:
        call, results = self.library.call, (Output * len(xs))()
        ys, sources = (
            array_of(Output, [self.output(y)]),
            array_of(Output, list(map(self.output, xs))),
        )
        call(
            "TF_AddGradients",
            self.graph,
            ys,
            1,
            sources,
            len(xs),
            None,
            self.library.STATUS,
            results,
        )
        names = (
            call("TF_OperationName", POINTER(result.operation), returns=c.c_char_p)
            for result in results
        )
        return [
            f"{name.decode()}:{result.index}" for name, result in zip(names, results, strict=True)
        ]

    def graph_def(self) -> bytes:
        buffer = self.library.call("TF_NewBuffer")
        self.library.call("TF_GraphToGraphDef", self.graph, buffer, self.library.STATUS)
        contents = c.cast(buffer, c.POINTER(Buffer)).contents
        return c.string_at(contents.data, contents.length)
