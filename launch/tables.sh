#!/usr/bin/env bash
# Rebuilds the paper's Tables 3 and 4: launch/tables.sh [FOLDER [MODEL ...]]
# Finished runs are kept, so the same command goes on where it stopped.
set -euo pipefail
folder=$(realpath -m "${1:-runs/tables}")
models=("${@:2}")
source "$(dirname "$0")/setup.sh"
[ ${#models[@]} -gt 0 ] || read -ra models < <(python benchmarks/tables.py --list)

# All models share one regime. Only its length goes by data set.
declare -A epochs=([wn18]=24 [fb15k]=14)
for data in wn18 fb15k; do
  regime=(--config.scale=20 --config.{epochs,horizon,validate_every}="${epochs[$data]}")
  for model in "${models[@]}"; do
    run=$folder/$data/$model
    [ -f "$run/metrics.json" ] ||
      timeout 600 stranse train --config="paper:$model" --data="$data" --workdir="$run" "${regime[@]}" ||
      echo "$model on $data did not finish" >&2
  done
done
python benchmarks/tables.py --runs="$folder"
