#!/usr/bin/env bash
# Sets everything up, trains on the example graph, and asks for facts that its file leaves out.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

run=runs/quickstart
stranse train --data=examples/cities.csv --workdir=$run

ask() {
  printf '\n$ stranse predict --workdir=%s --head=%s --relation="%s" --top=3\n' $run "$1" "$2"
  stranse predict --workdir=$run --head="$1" --relation="$2" --top=3
}
ask Lyon speaks
ask Osaka "pays with"
ask Recife speaks
printf '\nFor the stranse command in this shell: source %s/bin/activate\n' "$VENV"
