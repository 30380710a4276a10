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
import re
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

TABLE = Path(__file__).resolve().parent.parent / "crates/framework/src/op_table.rs"

# TensorFlow's names of the types, in the order of their numbers.
DTYPES = (
    "invalid float double int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 "
    "bfloat16 qint16 quint16 uint16 complex128 half resource variant uint32 uint64 float8_e5m2 "
    "float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 "
    "float4_e2m1fn"
).split()

# Boolean fields of OpDef, and their words in the table.
OP_FLAGS = {
    17: "stateful",
    18: "commutative",
    16: "aggregate",
    19: "uninitialized_input",
    21: "distributed",
}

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


def float_literal(value: float) -> str:
    """The shortest spelling that reads back as the same f32."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return repr(
        next(short for short in candidates if struct.pack("<f", short) == struct.pack("<f", value))
    )


def shape_literal(shape: Message) -> str:
    return "?" if shape.integer(3) else "x".join(str(dim.integer(1)) for dim in shape.messages(2))


def tensor_literal(tensor: Message) -> str:
    if DTYPES[tensor.integer(1)] != "uint8" or len(tensor.message(2).messages(2)) != 1:
        raise ValueError("only vectors of uint8 are supported as defaults")
    return "/".join(str(value) for value in tensor.payload(4) or tensor.integers(7))


def literals(values: Message, func_field: int) -> list[str]:
    """The contents of an AttrValue or of its ListValue, which number all fields but `func`
    alike."""
    return [
        *(quote(text) for text in values.strings(2)),
        *(str(value) for value in values.integers(3)),
        *(float_literal(value) for value in values.floats(4)),
        *("true" if value else "false" for value in values.integers(5)),
        *(DTYPES[number] for number in values.integers(6)),
        *(shape_literal(shape) for shape in values.messages(7)),
        *(tensor_literal(tensor) for tensor in values.messages(8)),
        *(quote(func.string(1)) for func in values.messages(func_field)),
    ]


def default_literal(value: Message) -> str:
    if not value.has(1):
        (literal,) = literals(value, func_field=10)
        return literal
    items = literals(value.message(1), func_field=9)
    if items == [""]:
        raise ValueError("a list of one empty item would read as an empty list")
    return ",".join(items)


def render_arg(arg: Message) -> str:
    if arg.has(6):
        dtype = f"each={arg.string(6)}"
    elif arg.has(4):
        dtype = f"of={arg.string(4)}"
    else:
        dtype = DTYPES[arg.integer(3)]
    count = f":times={arg.string(5)}" if arg.has(5) else ""
    return f"{arg.string(1)}:{dtype}{count}{':ref' if arg.integer(16) else ''}"


def render_attr(attr: Message, is_recent: bool) -> str:
    fields = [attr.string(1), attr.string(2)]
    if attr.has(3):
        fields.append(f"or={default_literal(attr.message(3))}")
    if attr.integer(5):
        fields.append(f"min={attr.integer(6)}")
    if allowed := literals(attr.message(7).message(1), func_field=9):
        fields.append(f"in={','.join(allowed)}")
    return ":".join(fields + ["recent"] * is_recent)


def render_op(op: Message, older: Message) -> str:
    recent = attr_names(op) - attr_names(older)
    flags = [word for field, word in OP_FLAGS.items() if op.integer(field)]
    if op.has(8):
        flags.append(f"deprecated={op.message(8).integer(1)}")
    parts = [
        [op.string(1), *map(render_arg, op.messages(2))],
        [render_arg(arg) for arg in op.messages(3)],
        [render_attr(attr, attr.string(1) in recent) for attr in op.messages(4)],
        flags,
    ]
    return " ; ".join(" ".join(words) for words in parts).rstrip(" ;")


def render_rows(rows: list[str]) -> str:
    """Long lists of allowed values, which recur, are written once and referred to by number."""
    lists: dict[str, int] = {}

    def refer(match: re.Match[str]) -> str:
        return f":in=#{lists.setdefault(match[1], len(lists))}"

    rows = [re.sub(r":in=([^: ]{24,})", refer, row) for row in rows]
    return "// The notation is in op_lines.rs.\n" + "".join(
        f"\npub static {name}: [&str; {len(items)}] = [\n"
        + "".join(f'    "{item}",\n' for item in items)
        + "];\n"
        for name, items in (("LISTS", list(lists)), ("LINES", rows))
    )


def render_table(ops: list[Message], tool: str, source: str, older: Sequence[Message] = ()) -> str:
    older_by_name = {op.string(1): op for op in older}
    ops = sorted(ops, key=lambda op: op.payload(1))
    rows = [render_op(op, older_by_name.get(op.string(1), op)) for op in ops]
    return f"// @generated by tools/{tool} from {source}.\n" + render_rows(rows)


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
