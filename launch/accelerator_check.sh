#!/usr/bin/env bash
# Checks a GPU or TPU against the CPU, times training and ranking on FB15k, and prints the tables.
#   EXTRAS=cuda13 launch/accelerator_check.sh      installs into .venv; or EXTRAS=cuda, or EXTRAS=tpu
#   PYTHON=python launch/accelerator_check.sh      uses a Python that has the requirements, and perhaps PyTorch
# It takes under ten minutes. Arguments go to benchmarks/accelerator; --small runs anywhere in a minute.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -n "${PYTHON:-}" ] || source launch/setup.sh
"${PYTHON:-python}" -m benchmarks.accelerator "$@"
