#!/usr/bin/env bash
# Installs, under .ci/tools, the compilers and readers that generators and tests use. None of it needs a GPU.
set -euo pipefail
tools=$(cd "$(dirname "$0")/.." && pwd)/.ci/tools
command -v micromamba >/dev/null || { echo "this needs micromamba: see https://mamba.readthedocs.io" >&2; exit 1; }

create() { [ -e "$tools/$1/installed" ] || { micromamba create -q -y -p "$tools/$1" -c conda-forge "${@:2}" && touch "$tools/$1/installed"; }; }
# The old compiler writes PTX that old drivers accept. The new one assembles it for new GPUs.
create cuda12 cuda-version=12.4 cuda-nvcc-tools=12.4.131 cuda-nvcc-impl=12.4.131
create cuda13 cuda-version=13.0 cuda-nvcc-tools cuda-cuobjdump cuda-nvdisasm
create headers --no-deps cuda-version=12.4 libcublas-dev=12.4 cutlass=3.8.0

[ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check triton==3.9.0 setuptools pycocotools==2.0.11 onnxruntime==1.32.0
