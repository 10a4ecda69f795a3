#!/usr/bin/env bash
# Trains with several processes on this machine, over loopback, as a rehearsal for several hosts:
#   launch/local.sh 2 --data=wn18 --workdir=runs/wn18 --devices=2 --shard
# The other arguments go to `stranse train`. It runs under $PYTHON, which must have the package; by default
# that is the python on the path. For one process per GPU, set ONE_GPU_EACH=1.
set -euo pipefail
processes=${1:?usage: local.sh PROCESSES [flags of stranse train]}
shift
python=${PYTHON:-python}
port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

pids=()
# Background jobs ignore SIGINT. On SIGTERM they save and stop.
trap 'kill -TERM "${pids[@]}" 2>/dev/null || true' TERM INT
for ((process = 0; process < processes; process++)); do
  env ${ONE_GPU_EACH:+JAX_LOCAL_DEVICE_IDS=$process} "$python" -m stranse_jax train "$@" \
    --coordinator="127.0.0.1:$port" --processes="$processes" --process=$process &
  pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
  # A trap ends `wait` early, so wait again until the process has gone.
  while code=0; wait "$pid" || code=$?; kill -0 "$pid" 2>/dev/null; do :; done
  [ "$status" -ne 0 ] || status=$code
done
exit "$status"
