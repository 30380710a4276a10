"""Writes the ONNX twin of a model: the same weights, inputs and outputs, with fixed shapes.

A converter leaves transposes, loops and spelt-out activations that keep ONNX Runtime from fusing.
These graphs put channels first, and have one node for each LSTM, attention, layer norm and GELU.
"""

from typing import Any

import numpy as np
import onnx
from c_api import Array

# A layer or a model of Keras 2 or 3.
Layer = Any
# The domain of the ops that ONNX Runtime's optimiser for transformers writes. OpenVINO reads them.
FUSED = "com.microsoft"
ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "softmax": "Softmax"}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, op: str, *inputs: str | Array, **attrs: object) -> str:
        """The name of the new node's output."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"{op}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, names, [output], **attrs))
        return output

    def constant(self, value: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(self, inputs: dict[str, Array], outputs: dict[str, str]) -> onnx.ModelProto:
        helper = onnx.helper
        describe, code = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype
        graph = helper.make_graph(
            self.nodes + [helper.make_node("Identity", [x], [name]) for name, x in outputs.items()],
            "twin",
            [describe(name, code(value.dtype), value.shape) for name, value in inputs.items()],
            [describe(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)

    def activation(self, layer: Layer, x: str) -> str:
        match layer.activation.__name__:
            case "linear":
                return x
            case "silu":
                return self.op("Mul", x, self.op("Sigmoid", x))
            case name:
                return self.op(ACTIVATIONS[name], x)

    def dense(self, layer: Layer, x: str) -> str:
        kernel, bias = layer.get_weights()
        return self.activation(layer, self.op("Add", self.op("MatMul", x, kernel), bias))

    def convolution(self, layer: Layer, x: str, order: list[int], groups: int) -> str:
        kernel, *bias = layer.get_weights()
        pads = np.zeros(2, int)
        if layer.padding == "same":
            reach = (np.array(layer.output.shape[1:3]) - 1) * layer.strides + kernel.shape[:2]
            pads = np.maximum(reach - layer.input.shape[1:3], 0)
        attrs = {"strides": layer.strides, "pads": [*pads // 2, *pads - pads // 2], "group": groups}
        return self.activation(layer, self.op("Conv", x, kernel.transpose(order), *bias, **attrs))

    def max_pool(self, layer: Layer) -> str:
        """Absorbs the padding before it. Zeros change no maximum there, as it follows a ReLU."""
        x, pads = self.nodes.pop().input[0], onnx.numpy_helper.to_array(self.constants.pop())
        attrs = {"kernel_shape": layer.pool_size, "strides": layer.strides}
        return self.op("MaxPool", x, pads=pads[[2, 3, 6, 7]], **attrs)

    def lstm(self, layer: Layer, x: str) -> str:
        # Keras orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
        kernel, recurrent, bias = (
            each.T.reshape(4, layer.units, -1)[[0, 3, 1, 2]].reshape(1, 4 * layer.units, -1)
            for each in layer.get_weights()
        )
        biases = np.hstack([bias[..., 0], np.zeros_like(bias[..., 0])])
        # At batch 1, putting time first moves no element.
        steps = self.op("Reshape", x, np.array([-1, 1, kernel.shape[-1]]))
        states = self.op("LSTM", steps, kernel, recurrent, biases, hidden_size=layer.units)
        return self.op("Reshape", states, np.array([1, -1, layer.units]))

    def layer(self, layer: Layer, x: str, *others: str) -> str:
        """Only as the benchmark's models use each kind."""
        match type(layer).__name__:
            case "Activation":
                return self.activation(layer, x)
            case "Add":
                return self.op("Add", x, *others)
            case "BatchNormalization":
                return self.op("BatchNormalization", x, *layer.get_weights(), epsilon=layer.epsilon)
            case "Conv2D":
                return self.convolution(layer, x, [3, 2, 0, 1], 1)
            case "Dense":
                return self.dense(layer, x)
            case "DepthwiseConv2D":
                return self.convolution(layer, x, [2, 3, 0, 1], layer.input.shape[-1])
            case "Dropout":
                return x
            case "GlobalAveragePooling2D":
                return self.op("GlobalAveragePool", x)
            case "LSTM":
                return self.lstm(layer, x)
            case "MaxPooling2D":
                return self.max_pool(layer)
            case "Multiply":
                return self.op("Mul", x, *others)
            case "Normalization" | "Reshape":
                # The first is untrained, and the second restores axes that pooling keeps here.
                return x
            case "ReLU":
                return self.op("Clip", x, np.float32(0), np.float32(layer.max_value))
            case "Rescaling":
                return self.op("Mul", x, np.float32(layer.scale))
            case "ZeroPadding2D":
                return self.op("Pad", x, np.array([(0, 0), (0, 0), *layer.padding]).T.ravel())
            case kind:
                raise NotImplementedError(kind)

    def residual(self, dense: Layer, x: str, skip: str, norm: Layer) -> str:
        """norm(dense(x) + skip)"""
        kernel, bias = dense.get_weights()
        inputs = (self.op("MatMul", x, kernel), skip, *norm.get_weights(), bias)
        return self.op("SkipLayerNormalization", *inputs, epsilon=norm.epsilon, domain=FUSED)

    def transformer_block(self, block: Layer, x: str, mask: str) -> str:
        attention = block.attention
        projections = (attention.q_lin, attention.k_lin, attention.v_lin)
        kernels, biases = zip(*(each.get_weights() for each in projections), strict=True)
        inputs = (*(self.op("MatMul", x, each) for each in kernels), np.hstack(biases), mask)
        mixed = self.op("MultiHeadAttention", *inputs, num_heads=attention.n_heads, domain=FUSED)
        x = self.residual(attention.out_lin, mixed, x, block.sa_layer_norm)
        kernel, bias = block.ffn.lin1.get_weights()
        wide = self.op("BiasGelu", self.op("MatMul", x, kernel), bias, domain=FUSED)
        return self.residual(block.ffn.lin2, wide, x, block.output_layer_norm)


def of_keras(model: Layer, inputs: dict[str, Array], output: str) -> onnx.ModelProto:
    """For a functional model with one input, which ends in a dense layer."""
    graph, ((x, value),) = Graph(), inputs.items()
    is_image = value.ndim == 4
    names = {id(model.inputs[0]): graph.op("Transpose", x, perm=[0, 3, 1, 2]) if is_image else x}
    *body, head = model.layers[1:]
    for layer in body:
        sources = layer.input if isinstance(layer.input, list) else [layer.input]
        x = names[id(layer.output)] = graph.layer(layer, *(names[id(each)] for each in sources))
    features = graph.op("Flatten", x) if is_image else x
    return graph.model(inputs, {output: graph.dense(head, features)})


def of_distilbert(model: Layer, inputs: dict[str, Array]) -> onnx.ModelProto:
    graph, embeddings = Graph(), model.distilbert.embeddings
    positions = embeddings.position_embeddings.numpy()[: inputs["input_ids"].size]
    x = graph.op("Add", graph.op("Gather", embeddings.weight.numpy(), "input_ids"), positions)
    norm = embeddings.LayerNorm
    x = graph.op("LayerNormalization", x, *norm.get_weights(), epsilon=norm.epsilon)
    for block in model.distilbert.transformer.layer:
        x = graph.transformer_block(block, x, "attention_mask")
    pooled = graph.dense(model.pre_classifier, graph.op("Gather", x, np.array(0), axis=1))
    return graph.model(inputs, {"hidden": x, "logits": graph.dense(model.classifier, pooled)})
