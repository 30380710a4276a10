// Points the deps/ folder of @tensorflow/tfjs-node at this package, and sees that it has an addon.
// With both in place, tfjs-node's own install script has nothing to download. Once this package is
// uninstalled the links dangle, so that script fetches Google's library again.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const { createRequire } = require("module");
const os = require("os");
const path = require("path");

const WINDOWS = process.platform === "win32";
const LIB = path.join(__dirname, "lib");

// A relative link lets the project move. On Windows, only a junction needs no privilege.
function link(target, name) {
  fs.symlinkSync(path.relative(path.dirname(name), target), name, "junction");
}

// `marker` is the file whose presence tells tfjs-node that it has its library.
function linkLibraries(folder, marker) {
  if (WINDOWS) return link(LIB, folder);
  fs.mkdirSync(folder);
  for (const file of fs.readdirSync(LIB)) {
    const names = new Set([file, file.replace(".2", "")]);
    if (file.startsWith("libtensorflow.")) names.add(marker);
    for (const name of names) link(path.join(LIB, file), path.join(folder, name));
  }
}

// An addon that was built for Google's library serves, unless it looks for that elsewhere.
function isUsable(addon) {
  return fs.existsSync(addon) && (WINDOWS || fs.readFileSync(addon).includes("/deps/lib"));
}

// It builds in a temporary folder, because tfjs-node's build fails under a path with a space.
function buildAddon(root, addon, preGyp) {
  const cwd = fs.mkdtempSync(path.join(fs.realpathSync(os.tmpdir()), "tfjs-node-"));
  try {
    for (const name of ["binding", "deps"]) link(path.join(root, name), path.join(cwd, name));
    for (const name of ["binding.gyp", "package.json"]) {
      fs.copyFileSync(path.join(root, name), path.join(cwd, name));
    }
    const command = [preGyp, "install", "--build-from-source"];
    const { status, error } = spawnSync(process.execPath, command, { cwd, stdio: "inherit" });
    if (error) throw error;
    if (status !== 0) {
      throw new Error("its addon did not build. That needs a C++ compiler, make and Python.");
    }
    fs.mkdirSync(path.dirname(addon), { recursive: true });
    fs.copyFileSync(path.join(cwd, path.relative(root, addon)), addon);
  } finally {
    fs.rmSync(cwd, { recursive: true, force: true });
  }
}

function main() {
  const manifest = require.resolve("@tensorflow/tfjs-node/package.json");
  const root = path.dirname(manifest);
  const theirs = createRequire(manifest);
  const { depsPath, depsLibPath, depsLibTensorFlowName } = theirs("./scripts/deps-constants.js");
  const addon = theirs("@mapbox/node-pre-gyp").find(manifest);

  fs.rmSync(depsPath, { recursive: true, force: true });
  fs.mkdirSync(depsPath);
  link(path.join(__dirname, "include"), path.join(depsPath, "include"));
  linkLibraries(depsLibPath, depsLibTensorFlowName);

  if (!isUsable(addon)) {
    buildAddon(root, addon, theirs.resolve("@mapbox/node-pre-gyp/bin/node-pre-gyp"));
  }
  if (WINDOWS) {
    // Windows looks for the library beside the addon. What is there may be a link to Google's.
    const beside = path.join(path.dirname(addon), depsLibTensorFlowName);
    fs.rmSync(beside, { force: true });
    fs.copyFileSync(path.join(LIB, depsLibTensorFlowName), beside);
  }
}

try {
  main();
} catch (error) {
  console.error(`Cannot switch tfjs-node to ferroflow: ${error.message}`);
  process.exitCode = 1;
}
