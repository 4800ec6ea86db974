#!/usr/bin/env bash
# Trains with several processes on this machine, as a pod does with several hosts:
#
#     launch/local.sh PROCESSES [ARGUMENTS OF bdnmt train]
#
# Each takes one of the GPUs that CUDA_VISIBLE_DEVICES lists, or the CPU if it lists none.
# They meet on 127.0.0.1:$PORT.
set -u

if [[ ! ${1-} =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 PROCESSES [ARGUMENTS OF bdnmt train]" >&2
    exit 2
fi
processes=$1
shift
IFS=, read -ra gpus <<<"${CUDA_VISIBLE_DEVICES-}"
if ((${#gpus[@]} == 0)); then
    export JAX_PLATFORMS=cpu
elif ((${#gpus[@]} < processes)); then
    echo "error: $processes processes need a GPU each; CUDA_VISIBLE_DEVICES has ${#gpus[@]}." >&2
    exit 2
fi

trainers=()
# On SIGTERM the processes save together and exit.
trap 'kill -TERM "${trainers[@]}" 2>/dev/null' INT TERM
for ((rank = 0; rank < processes; rank++)); do
    CUDA_VISIBLE_DEVICES=${gpus[rank]-} bdnmt train "$@" \
        --coordinator="127.0.0.1:${PORT:-29517}" --processes="$processes" --rank="$rank" &
    trainers+=($!)
done

status=0
for trainer in "${trainers[@]}"; do
    while kill -0 "$trainer" 2>/dev/null; do wait "$trainer"; done # A signal interrupts `wait`.
    wait "$trainer" || status=$((status ? status : $?))
done
exit "$status"
