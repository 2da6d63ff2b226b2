#!/usr/bin/env bash
# Fills a folder with every wheel that `install.sh --wheels` needs. Runs on any machine with Python and a network.
set -euo pipefail

if (($# < 1 || $# > 3)) || [[ $1 == -* ]]; then
    cat >&2 <<END
Usage: $0 FOLDER [PYTHON_VERSION [MACHINE]]

  PYTHON_VERSION  The gateway's: 3.11 for Debian 12 (the default), 3.13 for Debian 13.
  MACHINE         aarch64 (the default) or x86_64.
END
    exit 2
fi
folder=$1 version=${2:-3.11} machine=${3:-aarch64}
project=$(dirname "$(realpath "$0")")/..

# pip takes only the tags that it is given. Debian 12 has glibc 2.36.
platforms=(--platform "manylinux2014_$machine")
for glibc in {17..36}; do platforms+=(--platform "manylinux_2_${glibc}_$machine"); done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/venv"
pip=("$work/venv/bin/pip" --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$project"
wheel=("$work"/fcwatch-*.whl)
"${pip[@]}" download --dest "$work/wheels" --constraint "$project/constraints.txt" --only-binary :all: \
    --python-version "$version" "${platforms[@]}" "${wheel[0]}[dashboard]"
mkdir -p "$folder"
cp "$work"/wheels/*.whl "$folder"
echo "$folder: $(find "$work/wheels" -name '*.whl' | wc -l) wheels for Python $version on $machine"
