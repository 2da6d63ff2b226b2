#!/usr/bin/env bash
# Installs the last commit outside the checkout with no extras, from a wheel and from a git URL, and uses it.
# Needs git, mosquitto and its clients. PYTHON chooses the interpreter.
source "$(dirname "$0")/common.sh"

git clone --quiet "$PROJECT" source
$PYTHON -m venv from-wheel
$PYTHON -m venv from-git
from-wheel/bin/pip wheel --quiet --no-deps ./source
from-wheel/bin/pip install --quiet fcwatch-*.whl
from-git/bin/pip install --quiet "git+file://$WORK/source"
rm -rf source
start_broker

for install in from-wheel from-git; do
    fcwatch=$WORK/$install/bin/fcwatch
    if $install/bin/pip list 2>/dev/null | grep -iE '^(scikit-learn|scipy|pandas|matplotlib|aiohttp|amqtt) '; then
        fail "$install: an extra's package came with the base install"
    fi
    make_logs "$fcwatch"
    offline_alarms "$fcwatch" >offline
    live_alarms "$fcwatch" >live
    same offline live "$install: simulate, run and replay give the alarms of diagnose"
done
