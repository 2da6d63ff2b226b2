#!/usr/bin/env bash
# The part of installer.sh that runs inside its Debian root. It deletes fcwatch's data, so it runs nowhere else.
source "$(dirname "$0")/common.sh"
[[ $PROJECT == /srv/fcwatch && $(systemd-detect-virt --container) == systemd-nspawn ]] || fail "run installer.sh"

install() { "$PROJECT/deploy/install.sh" "$@" >install.log 2>&1; }
property() { systemctl show --value --property "$1" "${2:-fcwatch}"; }
online() { [[ $(property SubState) == running && $(property StatusText) == online ]]; }
restarted() { online && [[ $(property MainPID) != @(0|"$1") ]]; }
logged() { grep -q "$1" <(journalctl --unit fcwatch); }
login() { echo --username "$1" --password-file "/etc/mosquitto/fcwatch/private/$1.password"; }
kept() { cat /etc/fcwatch/{config.yaml,password,dashboard.env,models/*} /etc/mosquitto/fcwatch/passwords | md5sum; }
history() { fcwatch history /etc/fcwatch/config.yaml --json; }
metrics() {
    python3 - 2>/dev/null <<'END'
import base64, re, urllib.request
password = re.search("DASHBOARD_PASSWORD=(.+)", open("/etc/fcwatch/dashboard.env").read())[1]
headers = {"Authorization": "Basic " + base64.b64encode(f"check:{password}".encode()).decode()}
page = urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:8080/metrics", headers=headers), timeout=10)
assert b"heat_exchanger_rupture" in page.read()
END
}
trap '(($? == 0)) || { journalctl --lines 40; cat install.log; }; clean_up' EXIT

wait_for 120 online
[[ $(stat -c %U "/proc/$(property MainPID)") == fcwatch ]] || fail "the agent runs as another user"
for unit in fcwatch.service fcwatch-dashboard.service; do
    [[ -z $(systemd-analyze verify --man=no $unit 2>&1) ]] || fail "$(systemd-analyze verify --man=no $unit 2>&1)"
    ok "$unit verifies; $(systemd-analyze security --threshold=25 $unit | grep -o 'exposure.*[0-9]')"
done
read -ra replay < <(login replay)
read -ra operator < <(login operator)
fcwatch simulate sofc --unit a1 --duration 900 --fault heat_exchanger_rupture@600:0.2 --exchanger exhaust_air \
    --speed max "${replay[@]}" 2>/dev/null
grep -q heat_exchanger_rupture <(history) || fail "no alarm in the journal"
wait_for 60 metrics
ok "started at boot; the sandboxed agent raises an alarm, and the dashboard shows it"

agent=$(property MainPID)
cp /opt/fcwatch/current/lib/*/site-packages/fcwatch/models/sofc.onnx /etc/fcwatch/models/own.onnx
sed -i 's|^models:.*|models: [pemfc, models/own.onnx]|' /etc/fcwatch/config.yaml
systemctl reload fcwatch
wait_for 60 logged reloaded
sleep 35 # longer than WatchdogSec
[[ $(property MainPID) == "$agent" ]] || fail "a healthy agent was restarted"
kill -STOP "$agent"
wait_for 120 restarted "$agent"
logged "Watchdog timeout" || fail "the restart was not the watchdog's"
agent=$(property MainPID)
kill -KILL "$agent"
wait_for 120 restarted "$agent"
ok "it reloads; the watchdog spares a healthy agent and restarts a hung one; a killed one comes back"

files=$(kept) journal=$(history) release=$(readlink /opt/fcwatch/current)
install --wheels /srv/wheels --mosquitto
[[ ! -e $release && $(kept) == "$files" && $(history) == "$journal" ]] || fail "the upgrade changed what it must keep"
wait_for 60 online
wait_for 60 metrics
fcwatch ack sofc/a1 heat_exchanger_rupture "${operator[@]}" >/dev/null
ok "an offline upgrade keeps the config, models, passwords, journal and open alarm"

agent=$(property MainPID) release=$(readlink /opt/fcwatch/current)
echo "no_such_key: 1" >>/etc/fcwatch/config.yaml
if install --wheels /srv/wheels; then fail "a config that cannot be used did not stop the upgrade"; fi
sed -i '$d' /etc/fcwatch/config.yaml
[[ $(property MainPID) == "$agent" && $(echo /opt/fcwatch/release-*) == "$release" ]] || fail "it left a mess"
mkdir /etc/systemd/system/fcwatch.service.d
printf '[Service]\nExecStartPre=/usr/bin/test /opt/fcwatch/current -ef %s\n' "$release" \
    >/etc/systemd/system/fcwatch.service.d/only-this-release.conf
if install --wheels /srv/wheels; then fail "a version that does not start was taken for good"; fi
rm -r /etc/systemd/system/fcwatch.service.d
wait_for 60 online
[[ $(echo /opt/fcwatch/release-*) == "$release" ]] || fail "it did not go back"
ok "an upgrade that fails leaves the version before it running"

journal=$(history)
install --uninstall
[[ ! -e /opt/fcwatch && ! -L /usr/local/bin/fcwatch && $(property LoadState) == not-found ]] || fail "not removed"
install --wheels /srv/wheels
[[ $(kept) == "$files" && $(history) == "$journal" ]] || fail "the removal lost data"
install --uninstall --purge
left=$(find /etc /opt /usr /var -name '*fcwatch*' -not -path '/etc/mosquitto/*'; getent passwd fcwatch || true)
[[ -z $left ]] || fail "left behind: $left"
ok "--uninstall keeps the data for the next install, and --purge leaves only the broker"
ok "all done"
