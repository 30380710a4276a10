#!/usr/bin/env python3
"""Writes the signatures of the ops of TensorFlow Text, and those that Decision Forests infers with.

Run it in a Python that has tensorflow-text and tensorflow-decision-forests.
"""

import argparse
import importlib.metadata
import re
from pathlib import Path

import tensorflow as tf
from generate_op_table import TABLE, Message, render_table
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session as c_api

PREFIX = "TFText>"
# The op libraries of each package.
LIBRARIES = {
    "tensorflow-text": r"tensorflow_text/python/.*\.so",
    "tensorflow-decision-forests": r".*/inference\.so",
}


def registered() -> dict[str, bytes]:
    ops = OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    return {op.name: op.SerializeToString() for op in ops}


def load(package: str) -> dict[str, bytes]:
    """The ops that the package adds."""
    before = registered()
    for file in importlib.metadata.files(package) or []:
        if re.fullmatch(LIBRARIES[package], file.as_posix()):
            tf.load_op_library(str(file.locate()))
    return {name: op for name, op in registered().items() if name not in before}


def renamed(op: bytes, name: str) -> Message:
    message = Message(op)
    message.fields[1] = [name.encode()]
    return message


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    ops = [Message(op) for op in load("tensorflow-decision-forests").values()]
    for name, op in load("tensorflow-text").items():
        ops += [renamed(op, prefix + name.removeprefix(PREFIX)) for prefix in ("", PREFIX)]
    source = " and ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    table = TABLE.with_name("addon_table.rs")
    table.write_text(render_table(ops, Path(__file__).name, source), encoding="utf-8")
    print(f"wrote {len(ops)} ops to {table}")


if __name__ == "__main__":
    main()
