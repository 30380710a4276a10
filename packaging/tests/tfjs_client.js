// Usage: node tfjs_client.js MODEL PACKAGE
// Runs models with tfjs-node, and checks that the library which it loaded is the one in PACKAGE.
"use strict";
const assert = require("assert");
const fs = require("fs");
const tf = require("@tensorflow/tfjs-node");

const [model, folder] = process.argv.slice(2);
const x = tf.tensor2d([[10, -2]]);

const weights = [tf.tensor2d([[1], [2]]), tf.tensor1d([0.5])];
const layers = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputDim: 2, weights })] });
assert.deepStrictEqual(layers.predict(x).arraySync(), [[6.5]]);

// This is what tf.node.loadSavedModel calls, but that function cannot read the text format.
const backend = tf.backend();
const id = backend.loadSavedModelMetaGraph(model, "serve");
const inputs = ["features:0", "offset:0"].map((name) => ({ name, tfDtype: "DT_FLOAT" }));
const [y] = backend.runSavedModel(id, [x, tf.scalar(0.5)], inputs, ["add:0"]);
assert.deepStrictEqual(y.arraySync(), [[6.5]]);

const loaded = new Set(fs.readFileSync("/proc/self/maps", "utf8").match(/\/.*libtensorflow\..*/g));
assert.deepStrictEqual([...loaded], [fs.realpathSync(`${folder}/lib/libtensorflow.so.2`)]);
