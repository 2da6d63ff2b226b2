#!/usr/bin/env bash
# Runs the installer in a clean Debian root, then boots that root with no network to try the services,
# an offline upgrade and the removal. Needs root, debootstrap and systemd-container.
# Usage: installer.sh [bookworm|trixie [MIRROR]]
source "$(dirname "$0")/common.sh"

debootstrap --variant=minbase --include=systemd,dbus,python3,ca-certificates "${1:-bookworm}" root "${@:2}" \
    >debootstrap.log || fail "$(tail debootstrap.log)"
# The root trusts what this machine trusts, as a package proxy may need.
cp /etc/ssl/certs/ca-certificates.crt root/etc/ssl/host.crt
mkdir root/srv/fcwatch
git -C "$PROJECT" ls-files -z | tar -C "$PROJECT" --null -T - -c | tar -C root/srv/fcwatch -x
container=(systemd-nspawn --quiet --directory "$WORK/root" --register=no --keep-unit --link-journal=no --console=pipe)

"${container[@]}" --setenv=PIP_CERT=/etc/ssl/host.crt --chdir=/srv/fcwatch bash -e >install.log 2>&1 <<'END' ||
deploy/install.sh --mosquitto --dashboard </dev/null
deploy/wheels.sh /srv/wheels "$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')" "$(uname -m)"
END
    fail "$(<install.log)"
ok "installed in a clean $(<root/etc/debian_version) root"

cat >root/etc/systemd/system/check.service <<'END'
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStart=/srv/fcwatch/deploy/checks/booted.sh
StandardOutput=file:/srv/check.log
END
timeout 900 "${container[@]}" --private-network --boot -- systemd.wants=check.service >boot.log 2>&1 </dev/null ||
    tail boot.log
cat root/srv/check.log
grep -q '^ok *all done' root/srv/check.log
