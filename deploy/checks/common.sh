# shellcheck shell=bash
# What the checks share: a scratch folder, a broker on loopback, and logs with faults in them.
set -euo pipefail

# shellcheck disable=SC2034
PROJECT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PYTHON=${PYTHON:-python3}
WORK=$(mktemp -d)
PATH=$PATH:/usr/sbin
started=()

clean_up() {
    if ((${#started[@]})); then kill "${started[@]}" 2>/dev/null || true; fi
    wait
    rm -rf --one-file-system "$WORK"
}
trap clean_up EXIT
cd "$WORK"

ok() { echo "ok      $*"; }

fail() {
    echo "FAILED  $*" >&2
    exit 1
}

# wait_for SECONDS COMMAND...
wait_for() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || fail "waited in vain for: $*"
        sleep 0.5
    done
}

# in_background LOG COMMAND...
in_background() {
    "${@:2}" >"$1" 2>&1 &
    started+=($!)
}

# Sets PORT and BROKER.
start_broker() {
    PORT=$($PYTHON -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    BROKER=mqtt://127.0.0.1:$PORT
    printf 'listener %s 127.0.0.1\nallow_anonymous true\n' "$PORT" >mosquitto.conf
    in_background mosquitto.log mosquitto -c mosquitto.conf
    wait_for 30 grep -qs running mosquitto.log
}

# make_logs FCWATCH...: one simulated log for each fault, as logs/PLANT-FAULT.csv.
make_logs() {
    local fault
    mkdir -p logs
    for fault in compressor_friction motor_overheating flooding air_leak; do
        "$@" simulate pemfc --seed 8001 --duration 300 --fault "$fault@150:0.2" --out "logs/pemfc-$fault.csv"
    done
    for fault in carbon_deposition heat_exchanger_rupture; do
        "$@" simulate sofc --seed 8002 --duration 7200 --fault "$fault@2400" --out "logs/sofc-$fault.csv"
    done
} 2>/dev/null

# From alarm messages on stdin, what must not depend on where they were made.
essence() {
    $PYTHON -c '
import json, sys
for alarm in map(json.loads, sys.stdin):
    signals = [item["signal"] for item in alarm["evidence"]]
    print(*map(alarm.get, ("alarm", "change", "state", "time")), alarm["action"]["type"], *signals)'
}

# offline_alarms FCWATCH...
offline_alarms() {
    local log name
    for log in logs/*.csv; do
        name=$(basename "$log" .csv)
        "$@" diagnose "$log" --model "${name%%-*}" --json 2>/dev/null | essence | sed "s/^/$name /"
    done
}

# live_alarms FCWATCH...: each log replayed to an agent, as a subscriber at the broker hears it.
live_alarms() {
    local log name prefix=check$RANDOM$RANDOM
    in_background "$prefix.heard" mosquitto_sub -h 127.0.0.1 -p "$PORT" -q 1 -v -t "$prefix/#" -T '+/+/+/telemetry'
    in_background "$prefix.log" "$@" run --broker "$BROKER" --prefix "$prefix" --state-dir "$prefix"
    wait_for 300 grep -qs '"status":"online"' "$prefix.heard"
    for log in logs/*.csv; do
        name=$(basename "$log" .csv)
        "$@" replay "$log" --model "${name%%-*}" --unit "$name" --speed max --patience 300 \
            --broker "$BROKER" --prefix "$prefix" 2>replay.log || fail "$(<replay.log)"
        wait_for 30 grep -q "/$name/progress .*\"finished\":true" "$prefix.heard"
        sed -n "s|^$prefix/[a-z]*/$name/alarms/[a-z_]* ||p" "$prefix.heard" | essence | sed "s/^/$name /"
    done
    kill "${started[-1]}"
    wait "${started[-1]}" || fail "the agent did not stop cleanly: $(<"$prefix.log")"
    unset 'started[-1]'
}

# same EXPECTED FOUND CLAIM
same() {
    [[ -s $1 ]] || fail "$1 has no alarms to compare"
    diff "$1" "$2" || fail "$3"
    ok "$3 ($(wc -l <"$1") alarm messages from $(cut -d' ' -f1 "$1" | uniq | wc -l) logs)"
}
