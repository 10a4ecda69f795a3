#!/usr/bin/env bash
# Rebuilds the paper's Tables 3 and 4: launch/tables.sh [FOLDER [MODEL ...]]
# Finished runs are kept, so the same command goes on where it stopped.
set -euo pipefail
mkdir -p "${1:-runs/tables}"
folder=$(cd "${1:-runs/tables}" && pwd)
models=("${@:2}")
source "$(dirname "$0")/setup.sh"
[ ${#models[@]} -gt 0 ] || read -ra models < <(python benchmarks/tables.py --list)

# All models share one regime. Only its length goes by data set.
for length in wn18:24 fb15k:14; do
  data=${length%:*}
  regime=(--config.{cpu_epochs,validate_every}="${length#*:}")
  for model in "${models[@]}"; do
    run=$folder/$data/$model
    [ -f "$run/metrics.json" ] ||
      stranse train --config="tables:$model" --data="$data" --workdir="$run" "${regime[@]}" ||
      echo "$model on $data did not finish" >&2
  done
done
python benchmarks/tables.py --runs="$folder"
