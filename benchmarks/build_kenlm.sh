#!/usr/bin/env bash
# Builds KenLM's lmplz, build_binary and query into FOLDER/bin, from its source distribution.
# Needs a C++ compiler, cmake, and Boost's program-options, system, thread and test libraries.
set -euo pipefail
target=$(realpath -m "${1:?usage: build_kenlm.sh FOLDER}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
python3 -m pip download --quiet --no-deps kenlm==0.3.0
tar xf kenlm-0.3.0.tar.gz
cmake -S kenlm-0.3.0 -B build -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build build --parallel "$(nproc)" --target lmplz build_binary query >/dev/null
mkdir -p "$target/bin"
cp build/bin/{lmplz,build_binary,query} "$target/bin"
