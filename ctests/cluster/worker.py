"""As worker.c, but on Python's TensorFlow."""

import os
import sys

import tensorflow as tf
from google.protobuf import text_format

server = tf.distribute.Server(text_format.Parse(sys.argv[1], tf.train.ServerDef()))
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
