name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: brew install googletest
      - run: cargo test --package ff-os --package ff-pool --package ff-simd
      - run: cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug
      - run: cmake --build build --parallel
      - run: ctest --test-dir build --output-on-failure --no-tests=error

  windows:
    runs-on: windows-2025
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - run: git config --global core.autocrlf false
        shell: pwsh
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: CLANG64
          pacboy: clang:p cmake:p gtest:p nasm:p ninja:p rust:p
      - run: cargo test --package ff-os --package ff-pool --package ff-simd
      - run: cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug
      - run: cmake --build build
      - run: ctest --test-dir build --output-on-failure --no-tests=error

  packages:
    if: startsWith(github.ref, 'refs/tags/')
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    strategy:
      fail-fast: false
      matrix:
        target: [linux-x86_64, linux-aarch64, linux-musl-x86_64, windows-x86_64, darwin-arm64]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/package ${{ matrix.target }}
      - run: scripts/test-package ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: build/packages/

  # Those were built on Linux. Here the system's own compiler uses them.
  packages-on-macos:
    needs: packages
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: darwin-arm64
      - run: mkdir prefix && tar -C prefix -xzf ferroflow-*-darwin-arm64.tar.gz
      - run: |
          mkdir examples/linear_model/variables
          for program in save_weights run_model; do
            cc "examples/$program.c" -Iprefix/include -Lprefix/lib -ltensorflow -rpath prefix/lib
            ./a.out examples/linear_model
          done
      - run: prefix/bin/ferroflow inspect --check crates/ferroflow/testdata/linear

  packages-on-windows:
    needs: packages
    runs-on: windows-2025
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: windows-x86_64
      - uses: ilammy/msvc-dev-cmd@v1
      - run: Expand-Archive ferroflow-*-windows-x86_64.zip prefix
      - run: mkdir examples/linear_model/variables
      - run: cl examples/save_weights.c /Iprefix/include prefix/lib/tensorflow.lib /Feprefix/lib/
      - run: cl examples/run_model.c /Iprefix/include prefix/lib/tensorflow.lib /Feprefix/lib/
      - run: prefix/lib/save_weights.exe examples/linear_model
      - run: prefix/lib/run_model.exe examples/linear_model
      - run: prefix/bin/ferroflow.exe inspect --check crates/ferroflow/testdata/linear
