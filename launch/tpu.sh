#!/usr/bin/env bash
# Trains on all workers of a Cloud TPU VM that exists already:
#   launch/tpu.sh NAME ZONE --data=wn18 --workdir=gs://BUCKET/run
# It installs this checkout on each worker, and passes the other arguments to `stranse train`. A preempted VM
# loses its disk, so keep the run folder in a bucket; the same command on a new VM then resumes.
# DATA=gs://BUCKET/FOLDER is copied to each worker first, for --data=data.
# WORKER_PYTHON names the workers' interpreter, which must be 3.15 or later.
set -euo pipefail
usage="usage: tpu.sh NAME ZONE [flags of stranse train]"
name=${1:?$usage} zone=${2:?$usage}
shift 2
on_all() { gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all --command="$1"; }

wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir "$wheels" "$(cd "$(dirname "$0")/.." && pwd)"
wheel=$(basename "$wheels"/*.whl)
gcloud compute tpus tpu-vm scp "$wheels/$wheel" "$name": --zone="$zone" --worker=all
on_all "${WORKER_PYTHON:-python3} -m venv stranse && stranse/bin/pip install --quiet './${wheel}[tpu]' &&
  stranse/bin/pip install --quiet --no-deps --force-reinstall ./$wheel"
[ -z "${DATA:-}" ] || on_all "gcloud storage rsync --recursive $(printf %q "$DATA") data"
on_all "stranse/bin/stranse train --coordinator=auto $(printf '%q ' "$@")"
