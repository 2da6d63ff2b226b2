#!/usr/bin/env bash
# Runs the base install on an emulated Cortex-A72, and compares its alarms with this machine's. No timing.
# Needs x86-64 Debian 12 with qemu-user-static, mosquitto and its clients.
source "$(dirname "$0")/common.sh"

for version in 3.13 3.11; do
    "$PROJECT/deploy/wheels.sh" "wheels-$version" $version aarch64 >/dev/null
    ok "wheels resolve for Python $version on aarch64"
done
wheel=(wheels-3.11/fcwatch-*.whl)
$PYTHON -m venv native
native/bin/pip install --quiet --constraint "$PROJECT/constraints.txt" "${wheel[0]}"

# Debian's own arm64 Python, unpacked. apt keeps its lists here, so the machine's stay as they are.
mkdir -p apt/{lists,archives}/partial root/proc
touch apt/status
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::lists=$WORK/apt/lists"
    -o "Dir::State::status=$WORK/apt/status" -o "Dir::Cache=$WORK/apt" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update || true # one source that is out of reach may not matter
"${apt[@]}" install --yes --download-only --no-install-recommends python3.11 libstdc++6
for package in apt/archives/*.deb; do dpkg-deb --extract "$package" root; done
mapfile -t platforms < <(printf -- '--platform=manylinux_2_%d_aarch64\n' {17..36})
native/bin/pip install --quiet --no-index --find-links wheels-3.11 --only-binary :all: --python-version 3.11 \
    --platform manylinux2014_aarch64 "${platforms[@]}" --target site "${wheel[0]}"
# onnxruntime reads this file, and crashes on an x86 one.
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf '%s\t: %s\n' processor "$core" BogoMIPS 108.00 Features "fp asimd evtstrm crc32 cpuid" \
        "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd08 "CPU revision" 3
    echo
done >root/proc/cpuinfo

python=(env "PYTHONPATH=$WORK/site" qemu-aarch64-static -cpu cortex-a72 -L "$WORK/root" root/usr/bin/python3.11 -s)
[[ $("${python[@]}" -c 'import platform; print(platform.machine())') == aarch64 ]] || fail "not emulated"

start_broker
make_logs native/bin/fcwatch
live_alarms native/bin/fcwatch >x86
live_alarms "${python[@]}" -m fcwatch >arm64
same x86 arm64 "replay and run on arm64 give the alarms of x86, over mosquitto"
offline_alarms "${python[@]}" -m fcwatch >arm64
same x86 arm64 "so does diagnose on arm64"
