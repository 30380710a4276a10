"""Usage: export.py MODEL DIRECTORY

Writes a SavedModel with seeded weights, its ONNX twin, and the inputs to time both with.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

# The libraries read these as they are imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf_keras
import twins
from c_api import Array
from twins import Layer

# Of the batch that sets a model's statistics. Its first row is the input that is timed.
SAMPLES = 8
RANDOM = np.random.default_rng(0)
Exported = tuple[dict[str, Array], onnx.ModelProto]


def noise(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def pictures() -> Array:
    """From -1 to 1, with blots of several sizes: plain noise all looks alike to a network."""
    blots = (tf.image.resize(noise(SAMPLES, n, n, 3), (224, 224)) for n in (1, 4, 16, 64, 224))
    return np.tanh(sum(blots) / 3)


def vary_vectors(model: Layer) -> None:
    """Biases and scales start as zeros and ones, which a library could skip."""
    for variable in model.trainable_weights:
        if len(variable.shape) == 1:
            # Random layers magnify rounding errors less when most of their ReLUs are open.
            offset = 0.5 if "beta" in variable.name else 0
            variable.assign(variable + offset + 0.1 * noise(*variable.shape))


def standardise(model: Layer, batch: Array) -> None:
    """Fits the batch norms and the last layer to a batch, or activations would fade with depth."""
    values = {id(model.inputs[0]): tf.constant(batch)}
    *body, head = model.layers[1:]
    for layer in body:
        x = tf.nest.map_structure(lambda source: values[id(source)], layer.input)
        if hasattr(layer, "moving_mean"):
            layer.set_weights([*layer.get_weights()[:2], *tf.nn.moments(x, [0, 1, 2])])
        values[id(layer.output)] = layer(x)
    kernel, bias = head.get_weights()
    logits = values[id(head.input)].numpy().reshape(-1, len(kernel)) @ kernel
    spread = np.sqrt(logits.var(0).mean())
    head.set_weights([kernel / spread, bias - logits.mean(0) / spread])


def export_keras(model: Layer, batch: Array, path: str) -> Exported:
    vary_vectors(model)
    standardise(model, batch)
    if isinstance(model, keras.Model):
        model.export(path, verbose=False)
        output = "output_0"
    else:
        model.save(path, save_format="tf")
        output = model.output_names[0]
    inputs = {model.inputs[0].name: batch[:1]}
    return inputs, twins.of_keras(model, inputs, output)


def export_chain(layers: list[Layer], batch: Array, path: str) -> Exported:
    x = y = keras.Input(batch.shape[1:], name="x")
    for layer in layers:
        y = layer(y)
    return export_keras(keras.Model(x, y), batch, path)


def perceptron(path: str) -> Exported:
    hidden = [keras.layers.Dense(width, "relu") for width in (64, 64, 32)]
    return export_chain([*hidden, keras.layers.Dense(10, "softmax")], noise(SAMPLES, 32), path)


def mobilenet_v2(path: str) -> Exported:
    return export_keras(keras.applications.MobileNetV2(weights=None), pictures(), path)


def resnet50(path: str) -> Exported:
    """From Keras 2, whose graphs differ from Keras 3's and are still common."""
    return export_keras(tf_keras.applications.ResNet50(weights=None), 128 * pictures(), path)


def efficientnet_b0(path: str) -> Exported:
    model = keras.applications.EfficientNetB0(weights=None)
    return export_keras(model, 127.5 * (pictures() + 1), path)


def distilbert(path: str) -> Exported:
    import transformers

    config = transformers.DistilBertConfig()
    model = transformers.TFDistilBertForSequenceClassification(config)
    ids = RANDOM.integers(0, config.vocab_size, (1, 128), np.int32)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    model(inputs)
    vary_vectors(model)

    def serve(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> dict[str, tf.Tensor]:
        answer = model(input_ids, attention_mask, output_hidden_states=True)
        return {"hidden": answer.hidden_states[-1], "logits": answer.logits}

    signature = tf.function(serve, input_signature=[tf.TensorSpec((None, None), tf.int32)] * 2)
    # Saving the model itself would also trace each of its layers.
    tf.saved_model.save(tf.train.Checkpoint(weights=model.weights), path, signature)
    return inputs, twins.of_distilbert(model, inputs)


def lstm(path: str) -> Exported:
    layers = [keras.layers.LSTM(256, return_sequences=True) for _ in range(2)]
    return export_chain([*layers, keras.layers.Dense(16)], noise(SAMPLES, 100, 64), path)


MODELS: list[Callable[[str], Exported]] = [
    perceptron,
    mobilenet_v2,
    resnet50,
    efficientnet_b0,
    distilbert,
    lstm,
]


def main(name: str, directory: Path) -> None:
    tf.get_logger().setLevel("ERROR")
    for library in (keras, tf_keras):
        library.utils.set_random_seed(0)
    export = next(each for each in MODELS if each.__name__ == name)
    inputs, twin = export(str(directory / "saved_model"))
    onnx.save(twin, directory / "twin.onnx")
    np.savez(directory / "inputs.npz", **inputs)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
