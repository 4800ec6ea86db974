#!/usr/bin/env bash
# Trains on one Slurm node and all its GPUs. The arguments are those of `bdnmt train`:
#
#     sbatch --gpus=4 --time=4:00:00 launch/slurm.sh --config=acp_at --config.data.dir=TASK
#
# Shortly before the time limit the run saves, and the job goes back into the queue to resume it.
#SBATCH --nodes=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
set -u

bdnmt train "$@" &
trainer=$!
trap 'kill -TERM "$trainer"; wait "$trainer" || scontrol requeue "$SLURM_JOB_ID"; exit' USR1
wait "$trainer"
