#!/usr/bin/env bash
# Sets everything up and runs the tests. Arguments go to pytest.
# The tests that need public data look for it in $STRANSE_DATA_DIR, and skip without it.
set -euo pipefail
EXTRAS=dev
source "$(dirname "$0")/setup.sh"
pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@"
