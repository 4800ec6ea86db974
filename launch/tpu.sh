#!/usr/bin/env bash
# Trains on a Cloud TPU pod.
set -euo pipefail

usage() {
    cat >&2 <<END
usage: $0 [--dry-run] COMMAND

  train ARGUMENTS  Create or reuse the TPU, install this checkout, start \`bdnmt train ARGUMENTS\`
                   on all workers, follow its log, and resume it after each preemption
  logs             Follow the log
  stop             Make the run save and exit
  delete           Delete the TPU

Set TPU_NAME and TPU_ZONE; for train also TPU_TYPE, TPU_VERSION and optionally TPU_SPOT=1.
END
    exit 2
}

readonly MAX_FAILURES=60
readonly PAUSE=${TPU_PAUSE:-60} # Seconds between attempts.
checkout=$(cd "$(dirname "$0")/.." && pwd)

say() { echo "$*" >&2; }

tpu() {
    set -- gcloud compute tpus tpu-vm "$@" --zone="$TPU_ZONE" --quiet
    if $dry_run; then quoted "$@"; else "$@"; fi
}

quoted() {
    printf '%q ' "$@"
    echo
}

# on WORKERS COMMAND [ARGUMENTS]
on() { tpu ssh "$TPU_NAME" --worker="$1" --command="$(quoted bash tpu_worker.sh "${@:2}")"; }

# Prints nothing if there is no such TPU.
node_state() {
    tpu list --format='value(name.basename(),state)' |
        awk -v name="$TPU_NAME" '$1 == name { print $2 }'
}

create() {
    local flags=(--accelerator-type="$TPU_TYPE" --version="$TPU_VERSION")
    if [[ ${TPU_SPOT-} == 1 ]]; then flags+=(--spot); fi
    tpu create "$TPU_NAME" "${flags[@]}"
}

make_ready() {
    local state
    state=$(node_state) || return
    case $state in
    READY) ;;
    "") create ;;
    STOPPED) tpu start "$TPU_NAME" ;;
    PREEMPTED | TERMINATED) tpu delete "$TPU_NAME" && create ;; # These cannot be restarted.
    *) say "$TPU_NAME is $state." && return 1 ;;
    esac
}

upload() {
    tpu scp "$scratch/bdnmt.tar.gz" "$checkout/launch/tpu_worker.sh" "$TPU_NAME:" --worker=all
}

start() { on all install && on all start "$@"; }

# Starts the run unless it has outlived a lost connection, follows it, and sets its `status`.
attempt() {
    make_ready && upload && status=$(on 0 status) || return
    if [[ $status == running ]]; then
        say "$TPU_NAME is training already. Following that run."
    elif ! $started || ! has_ended; then
        start "$@" || return
    fi
    started=true
    on 0 follow && status=$(on 0 status)
}

# Whether the run is over, and not merely interrupted.
has_ended() {
    case $status in
    0 | 130) true ;;
    143 | none | running) false ;;
    *) [[ $(node_state) == READY ]] ;; # A worker also fails when another is preempted.
    esac
}

train() {
    : "${TPU_TYPE:?Set it to an accelerator type, such as v5litepod-32.}"
    : "${TPU_VERSION:?Set it to a TPU software version, such as v2-alpha-tpuv5-lite.}"
    if [[ " $* " != *" --workdir"[=\ ]gs://* && " $* " != *" --workdir"[=\ ]/* ]]; then
        say "error: all workers must share the run. Pass --workdir=gs://BUCKET/RUN."
        exit 2
    fi
    # Packed once, so that a resume runs the same code however the checkout has changed.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    tar -czf "$scratch/bdnmt.tar.gz" -C "$checkout" --exclude=__pycache__ \
        bdnmt_jax configs setup.cfg pyproject.toml README.md LICENSE
    if $dry_run; then
        create && upload && start "$@" && on 0 follow
        return
    fi

    local started=false failures=0 status
    while true; do
        if attempt "$@"; then
            failures=0
            if has_ended; then break; fi
        elif ! $started || ((++failures == MAX_FAILURES)); then
            say "error: could not train on $TPU_NAME. If it exists, it is billed until deleted."
            exit 1
        fi
        say "Trying again in $PAUSE seconds."
        sleep "$PAUSE"
    done
    if [[ $status != 0 && $status != 130 ]]; then on all tail >&2 || true; fi
    say "The run ended with status $status. $TPU_NAME is billed until: $0 delete"
    exit "$status"
}

dry_run=false
if [[ ${1-} == --dry-run ]]; then
    dry_run=true
    shift
fi
[[ -n ${TPU_NAME-} && -n ${TPU_ZONE-} ]] || usage
case ${1-} in
train) train "${@:2}" ;;
logs) on 0 follow ;;
stop) on all stop ;;
delete) tpu delete "$TPU_NAME" ;;
*) usage ;;
esac
