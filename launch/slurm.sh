#!/usr/bin/env bash
# Trains on a Slurm cluster, with one task for each GPU. From an environment that has the package:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 launch/slurm.sh --data=DATA --workdir=SHARED/run
# The arguments go to `stranse train`. All nodes must see the data and the run folder.
# Two minutes before the time limit the tasks get SIGTERM, and the run saves; submit the same command again.
# Without --signal they would be killed as soon as srun itself got SIGTERM. A preempted job is queued again, and
# resumes by itself from its last checkpoint.
#SBATCH --job-name=stranse
#SBATCH --cpus-per-task=8
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
exec srun --kill-on-bad-exit=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  stranse train --coordinator=auto "$@"
