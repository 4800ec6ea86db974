#!/usr/bin/env bash
# Trains on one Slurm node, or on several with a task for each GPU. The arguments are those of
# `bdnmt train`:
#
#     sbatch --gpus=4 launch/slurm.sh --config.data.dir=TASK
#     sbatch --nodes=2 --gpus-per-node=4 --ntasks-per-node=4 launch/slurm.sh --config.data.dir=TASK
#
# Shortly before the time limit the run saves, and the job goes back into the queue to resume it.
#SBATCH --job-name=bdnmt
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
set -u

if ((${SLURM_NTASKS:-${SLURM_JOB_NUM_NODES:-1}} > 1)); then
    set -- "$@" --coordinator=auto
fi

out_of_time=false
# scancel passes the signal to the tasks. srun, given the same one, would kill them unsaved.
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
trap : TERM # A cancelled or preempted job stays until its tasks have saved.

srun bdnmt train "$@" &
step=$!
while kill -0 "$step" 2>/dev/null; do wait "$step"; done # A signal interrupts `wait`.
wait "$step"
status=$?

if $out_of_time && ((status == 143)); then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
