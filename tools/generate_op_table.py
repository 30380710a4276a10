#!/usr/bin/env python3
"""Writes the table of op signatures from what a libtensorflow and a newer TensorFlow list.

    tools/generate_op_table.py /path/to/libtensorflow.so.2 /path/to/python

The table has the library's ops, as the TensorFlow of that Python declares them, and the public ops
that it has added. Attributes that the library lacks are marked as recent.

Only signatures are kept: arguments, attributes, defaults and flags. Descriptions are left out.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import re
import struct
import subprocess
import textwrap
from collections.abc import Sequence
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "crates/framework/src/op_table.rs"

# The variants of DType, in the order of their numbers.
DTYPES = (
    "Invalid F32 F64 I32 U8 I16 I8 String C64 I64 Bool QI8 QU8 QI32 BF16 QI16 QU16 U16 C128 "
    "F16 Resource Variant U32 U64 F8E5M2 F8E4M3Fn F8E4M3Fnuz F8E4M3B11Fnuz F8E5M2Fnuz I4 U4 "
    "I2 U2 F4E2M1Fn"
).split()

# Boolean fields of OpDef, and the methods that set them.
OP_FLAGS = {
    17: "stateful",
    18: "commutative",
    16: "aggregate",
    19: "uninitialized_input",
    21: "distributed",
}

NOTATION = ("arg", "attr", "each", "list", "of")

# Prints the version, the public ops' names and all signatures, a line each. It has a process of its
# own, since two TensorFlows cannot share one.
LIST_PYTHON_OPS = """
import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c_api
print(tf.__version__, " ".join(dir(tf.raw_ops)), sep="\\n")
print(c_api.TF_GetBuffer(c_api.TF_GetAllOpList()).hex())
"""

VARINT, LENGTH_DELIMITED, FIXED32 = 0, 2, 5


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Returns a signed 64-bit value and the position after it."""
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value - (value >> 63 << 64), position


class Message:
    """A protocol buffer, read by field number."""

    def __init__(self, data: bytes) -> None:
        # Each occurrence is kept as its payload, so packed and unpacked lists read alike.
        self.fields: dict[int, list[bytes]] = {}
        position = 0
        while position < len(data):
            tag, start = read_varint(data, position)
            if tag & 7 == VARINT:
                _, position = read_varint(data, start)
            elif tag & 7 == LENGTH_DELIMITED:
                length, start = read_varint(data, start)
                position = start + length
            elif tag & 7 == FIXED32:
                position = start + 4
            else:
                raise ValueError(f"unexpected wire type {tag & 7}")
            self.fields.setdefault(tag >> 3, []).append(data[start:position])

    def has(self, field: int) -> bool:
        return field in self.fields

    def payload(self, field: int) -> bytes:
        return b"".join(self.fields.get(field, []))

    def integers(self, field: int) -> list[int]:
        data, position, values = self.payload(field), 0, []
        while position < len(data):
            value, position = read_varint(data, position)
            values.append(value)
        return values

    def integer(self, field: int) -> int:
        return (self.integers(field) or [0])[-1]

    def floats(self, field: int) -> list[float]:
        return [value for (value,) in struct.iter_unpack("<f", self.payload(field))]

    def strings(self, field: int) -> list[str]:
        return [data.decode() for data in self.fields.get(field, [])]

    def string(self, field: int) -> str:
        return self.payload(field).decode()

    def messages(self, field: int) -> list[Message]:
        return [Message(data) for data in self.fields.get(field, [])]

    def message(self, field: int) -> Message:
        return Message(self.payload(field))


class Buffer(ctypes.Structure):
    """The start of TF_Buffer."""

    _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_size_t))


def list_ops(library: ctypes.CDLL) -> list[Message]:
    library.TF_GetAllOpList.restype = ctypes.POINTER(Buffer)
    buffer = library.TF_GetAllOpList().contents
    return Message(ctypes.string_at(buffer.data, buffer.length)).messages(1)


def with_newer_ops(ops: list[Message], python: Path) -> tuple[list[Message], str]:
    """Returns the ops brought up to date, and the version that they are then of."""
    listing = subprocess.check_output([python, "-c", LIST_PYTHON_OPS], text=True)
    version, public, signatures = listing.splitlines()
    by_name = {op.string(1): op for op in ops}
    wanted = {*by_name, *public.split()}
    newer = Message(bytes.fromhex(signatures)).messages(1)
    by_name.update((op.string(1), op) for op in newer if op.string(1) in wanted)
    return list(by_name.values()), version


def attr_names(op: Message) -> set[str]:
    return {attr.string(1) for attr in op.messages(4)}


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def slice_of(items: list[str]) -> str:
    return f"&[{', '.join(items)}]"


def float_literal(value: float) -> str:
    """The shortest spelling that reads back as the same f32."""
    if abs(value) == float("inf"):
        return "f32::INFINITY" if value > 0 else "f32::NEG_INFINITY"
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return repr(
        next(short for short in candidates if struct.pack("<f", short) == struct.pack("<f", value))
    )


def shape_sizes(shape: Message) -> str:
    return slice_of([str(dim.integer(1)) for dim in shape.messages(2)])


def shape_literal(shape: Message) -> str:
    return "L::Shape(None)" if shape.integer(3) else f"L::Shape(Some({shape_sizes(shape)}))"


def tensor_literal(tensor: Message) -> str:
    if DTYPES[tensor.integer(1)] != "U8":
        raise ValueError("only uint8 tensors are supported as defaults")
    values = slice_of([str(value) for value in tensor.payload(4) or tensor.integers(7)])
    return f"L::Tensor(U8, {shape_sizes(tensor.message(2))}, {values})"


def literals(values: Message, func_field: int) -> list[str]:
    """The contents of an AttrValue or of its ListValue, which number all fields but `func`
    alike."""
    return [
        *(f"L::String({quoted(text)})" for text in values.strings(2)),
        *(f"L::Int({value})" for value in values.integers(3)),
        *(f"L::Float({float_literal(value)})" for value in values.floats(4)),
        *(f"L::Bool({'true' if value else 'false'})" for value in values.integers(5)),
        *(f"L::Type({DTYPES[number]})" for number in values.integers(6)),
        *(shape_literal(shape) for shape in values.messages(7)),
        *(tensor_literal(tensor) for tensor in values.messages(8)),
        *(f"L::Func({quoted(func.string(1))})" for func in values.messages(func_field)),
    ]


def default_literal(value: Message) -> str:
    if value.has(1):
        return f"L::List({slice_of(literals(value.message(1), func_field=9))})"
    (literal,) = literals(value, func_field=10)
    return literal


def render_arg(arg: Message) -> str:
    name = quoted(arg.string(1))
    if arg.has(6):
        code = f"each({name}, {quoted(arg.string(6))})"
    elif arg.has(4):
        code = f"of({name}, {quoted(arg.string(4))})"
    else:
        code = f"arg({name}, {DTYPES[arg.integer(3)]})"
    if arg.has(5):
        code += f".times({quoted(arg.string(5))})"
    return code + ".by_ref()" if arg.integer(16) else code


def render_attr(attr: Message, type_sets: dict[str, str]) -> str:
    """Adds any new set of allowed types to `type_sets`, which maps each to the name of its
    constant."""
    spelling = attr.string(2)
    kind = spelling.removeprefix("list(").removesuffix(")")
    code = f"{'attr' if kind == spelling else 'list'}"
    code += f"({quoted(attr.string(1))}, K::{kind.capitalize()})"
    if attr.has(3):
        code += f".or(&{default_literal(attr.message(3))})"
    if attr.integer(5):
        code += f".at_least({attr.integer(6)})"
    allowed = attr.message(7).message(1)
    if allowed.has(6):
        types = slice_of([DTYPES[number] for number in allowed.integers(6)])
        code += f".types({type_sets.setdefault(types, f'TYPES_{len(type_sets)}')})"
    if allowed.has(2):
        code += f".one_of({slice_of([quoted(text) for text in allowed.strings(2)])})"
    return code


def render_op(op: Message, older: Message, type_sets: dict[str, str]) -> str:
    inputs, outputs = (
        slice_of([render_arg(arg) for arg in op.messages(field)]) for field in (2, 3)
    )
    recent = attr_names(op) - attr_names(older)
    attrs = slice_of(
        [
            render_attr(attr, type_sets) + (".recent()" if attr.string(1) in recent else "")
            for attr in op.messages(4)
        ]
    )
    code = f"OpDef::new({quoted(op.string(1))}, {inputs}, {outputs}, {attrs})"
    code += "".join(f".{method}()" for field, method in OP_FLAGS.items() if op.integer(field))
    return code + f".deprecated({op.message(8).integer(1)})" if op.has(8) else code


def render_table(ops: list[Message], tool: str, source: str, older: Sequence[Message] = ()) -> str:
    older_by_name = {op.string(1): op for op in older}
    type_sets: dict[str, str] = {}
    ops = sorted(ops, key=lambda op: op.payload(1))
    rows = [f"{render_op(op, older_by_name.get(op.string(1), op), type_sets)};" for op in ops]
    names = [op.string(1).replace(">", "_") for op in ops]
    notation = [name for name in NOTATION if any(re.search(rf"\b{name}\(", row) for row in rows)]
    lines = [
        f"// @generated by tools/{tool} from {source}. The notation is in op_notation.rs.",
        "",
        "// Each op is a constant of its own name, so that the compiler never checks "
        "one huge expression.",
        "#![allow(non_upper_case_globals)]",
        "",
        "use ff_tensor::DType::{self, *};",
        "",
        f"use crate::op_notation::{{{', '.join(notation)}}};",
        "use crate::{AttrKind as K, Literal as L, OpDef};",
        "",
        *(f"const {name}: &[DType] = {types};" for types, name in type_sets.items()),
        "",
        *(f"const {name}: OpDef = {row}" for name, row in zip(names, rows, strict=True)),
        "",
        "pub static OPS: &[OpDef] = &[",
        *textwrap.wrap(", ".join(names), 120, initial_indent="    ", subsequent_indent="    "),
        "];",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("library", type=Path, help="the libtensorflow.so.2 whose ops to list")
    parser.add_argument("python", type=Path, help="a Python that has the newest TensorFlow")
    parser.add_argument(
        "--output",
        type=Path,
        default=TABLE,
        help="the file to write (default: the project's table)",
    )
    arguments = parser.parse_args()
    try:
        library = ctypes.CDLL(str(arguments.library.resolve()))
    except OSError as error:
        parser.error(str(error))
    library.TF_Version.restype = ctypes.c_char_p
    older = list_ops(library)
    ops, version = with_newer_ops(older, arguments.python)
    source = f"TensorFlow {library.TF_Version().decode()} and {version}"
    table = render_table(ops, Path(__file__).name, source, older)
    arguments.output.write_text(table, encoding="utf-8")
    print(f"wrote {len(ops)} ops to {arguments.output}")


if __name__ == "__main__":
    main()
