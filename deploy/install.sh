#!/usr/bin/env bash
# Installs, upgrades or removes fcwatch as a service, on 64-bit Raspberry Pi OS or Debian 12 or 13.
set -euo pipefail

HERE=$(dirname "$(realpath "$0")")
PROGRAM=/opt/fcwatch
SETTINGS=/etc/fcwatch
STATE=/var/lib/fcwatch
UNITS=/etc/systemd/system
COMMAND=/usr/local/bin/fcwatch
CREDENTIALS=/etc/mosquitto/fcwatch
BROKER_CONFIG=/etc/mosquitto/conf.d/fcwatch.conf
PYTHON=/usr/bin/python3 # the system's own: the service cannot see one in a home folder

usage() {
    cat <<END
Usage: sudo $0 [--mosquitto] [--dashboard] [--wheels FOLDER]
       sudo $0 --uninstall [--purge]

Run it again to upgrade: the config, models and journal stay.

  --mosquitto      Also set up a broker here, with TLS, passwords and roles.
  --dashboard      Also run the dashboard.
  --wheels FOLDER  Install with no network, from a folder that deploy/wheels.sh has filled.
  --uninstall      Remove the program and its services. The config, models and journal stay.
  --purge          With --uninstall, delete those too, and the user.
END
}

say() { echo "fcwatch: $*" >&2; }

fail() {
    say "$1"
    exit "${2:-1}"
}

# An image that is being built has no systemd running; its services start at the first boot.
booted() { [[ -d /run/systemd/system ]]; }

check_system() {
    # Not uname: 32-bit Raspberry Pi OS runs a 64-bit kernel.
    [[ $(getconf LONG_BIT) == 64 ]] || fail "this system is 32-bit, for which onnxruntime has no build; \
install a 64-bit one, such as Raspberry Pi OS (64-bit)"
    ((EUID == 0)) || fail "this needs root; run it with sudo"
    command -v systemctl >/dev/null || fail "this system has no systemd; see docs/gateway.md for a plain install"
}

install_packages() {
    local package needed=(python3-venv) missing=()
    if $mosquitto; then needed+=(mosquitto openssl); fi
    for package in "${needed[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        [[ -z $wheels ]] || fail "an offline install needs these Debian packages first: ${missing[*]}"
        say "installing ${missing[*]}"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    fi
    $PYTHON -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "$($PYTHON -V) is too old; Debian 12, or a Raspberry Pi OS based on it, has the 3.11 that is needed"
}

# Each install gets a new environment, so that one that fails leaves the running agent as it was.
build_release() {
    local project extras="" source=(--constraint "$HERE/../constraints.txt")
    project=$(dirname "$HERE")
    if [[ -n $wheels ]]; then
        # By file, never by name: the name may be someone else's on an index.
        project=$(find "$wheels/" -maxdepth 1 -name 'fcwatch-*.whl' | sort -V | tail -n 1)
        source=(--no-index --find-links "$wheels")
    fi
    if $dashboard; then extras="[dashboard]"; fi
    release=$(mktemp -d "$PROGRAM/release-XXXXXX")
    chmod 755 "$release"
    say "installing in $release"
    $PYTHON -m venv "$release"
    "$release/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check --only-binary :all: \
        "${source[@]}" "$project$extras" || fail "pip failed, as it says above; what was installed before is unchanged"
}

# Nobody should find a half-made or a replaced environment later, however this script ends.
remove_unused_releases() {
    local folder
    for folder in "$PROGRAM"/release-*; do
        [[ $folder -ef $PROGRAM/current ]] || rm -rf "$folder"
    done
}

set_up_broker() {
    local role users=()
    if [[ ! -e $BROKER_CONFIG ]]; then
        for role in sensor replay viewer operator controller agent; do users+=(--user "$role"); done
        "$HERE/mosquitto/credentials.sh" $CREDENTIALS "${users[@]}"
        install -m 644 "$HERE/mosquitto/fcwatch.conf" $BROKER_CONFIG
        if booted; then systemctl restart mosquitto; fi
        say "the broker's passwords are in $CREDENTIALS/private/; clients must trust $CREDENTIALS/ca.crt"
    fi
}

# Two configs would fight over the ports, and ours would lock the other's clients out.
check_broker_is_unconfigured() {
    local other
    [[ ! -e $BROKER_CONFIG ]] || return 0
    other=$(grep -rlsE --include '*.conf' \
        '^\s*(listener|port|password_file|acl_file|allow_anonymous|plugin|auth_plugin)\s' /etc/mosquitto || true)
    [[ -z $other ]] || fail "mosquitto is already set up in ${other//$'\n'/, }; \
leave out --mosquitto, and take what you need from $HERE/mosquitto/" 2
}

write_settings() {
    local private=$CREDENTIALS/private
    getent passwd fcwatch >/dev/null ||
        useradd --system --user-group --home-dir $STATE --shell /usr/sbin/nologin fcwatch
    mkdir -p $SETTINGS
    # What is copied into this folder takes its group, so that the agent can read it.
    [[ -d $SETTINGS/models ]] || install -d -m 2750 -g fcwatch $SETTINGS/models
    [[ -d $STATE ]] || install -d -m 750 -o fcwatch -g fcwatch $STATE
    if [[ -e $private/agent.password && ! -e $SETTINGS/password ]]; then
        install -m 640 -g fcwatch $private/agent.password $SETTINGS/password
    fi
    [[ -e $SETTINGS/config.yaml ]] || install -m 640 -g fcwatch "$HERE/examples/config.yaml" $SETTINGS/
    if $mosquitto && ! grep -qE '^[^#]*username:' $SETTINGS/config.yaml; then
        sed -i -E 's/^  #(username|password_file):/  \1:/' $SETTINGS/config.yaml
    fi
    $dashboard || return 0
    if [[ ! -e $SETTINGS/dashboard.env ]]; then
        install -m 600 "$HERE/examples/dashboard.env" $SETTINGS/
        set_password FCWATCH_DASHBOARD_PASSWORD "$($PYTHON -c 'import secrets; print(secrets.token_hex(12))')"
        say "the dashboard's password is in $SETTINGS/dashboard.env"
    fi
    if [[ -e $private/operator.password ]] && ! grep -qE '^OPTIONS=.*--username' $SETTINGS/dashboard.env; then
        sed -i '/^OPTIONS=/s/"$/ --username operator"/' $SETTINGS/dashboard.env
        set_password FCWATCH_PASSWORD "$(<$private/operator.password)"
    fi
}

# The sed script comes from stdin, as a command line can be read by every user.
set_password() { sed -i -f - $SETTINGS/dashboard.env <<<"s/^$1=\$/&$2/"; }

check_release() {
    local code=0
    runuser -u fcwatch -- "$release/bin/python" -c 'import agent.cli.run, fcwatch.inference' ||
        fail "the new version does not load here; what was installed before is unchanged"
    runuser -u fcwatch -- "$release/bin/fcwatch" check $SETTINGS/config.yaml --state-dir $STATE || code=$?
    case $code in
        0) ;;
        1) say "the agent will start all the same; mend the above, or it cannot do its job" ;;
        *) fail "the new version cannot use $SETTINGS/config.yaml; what was installed before is unchanged" 2 ;;
    esac
}

point_at() {
    ln -sfn "$1" $PROGRAM/next
    mv -T $PROGRAM/next $PROGRAM/current
}

start_release() {
    local service previous services=(fcwatch.service)
    if $dashboard; then services+=(fcwatch-dashboard.service); fi
    previous=$(readlink $PROGRAM/current || true)
    sync --file-system "$release" # so that a power cut cannot leave `current` pointing at empty files
    point_at "$release"
    ln -sfn $PROGRAM/current/bin/fcwatch $COMMAND
    for service in "${services[@]}"; do install -m 644 "$HERE/systemd/$service" $UNITS/; done
    systemctl enable --quiet "${services[@]}"
    if ! booted; then
        say "installed; it starts at the next boot"
        return
    fi
    systemctl daemon-reload
    if ! systemctl restart "${services[@]}"; then
        [[ -n $previous ]] || fail "the agent did not start; see journalctl -u fcwatch"
        point_at "$previous"
        systemctl restart "${services[@]}" || true
        fail "the new version did not start, so the one before is back; see journalctl -u fcwatch"
    fi
    grep -qsw memory /sys/fs/cgroup/cgroup.controllers || [[ -d /sys/fs/cgroup/memory ]] ||
        say "this kernel enforces no memory cap; add cgroup_enable=memory to its command line"
    say "running; its config is $SETTINGS/config.yaml"
}

uninstall() {
    local service
    for service in fcwatch-dashboard.service fcwatch.service; do
        [[ -e $UNITS/$service ]] || continue
        if booted; then systemctl stop $service; fi
        systemctl disable --quiet $service
        rm $UNITS/$service
    done
    [[ $(readlink $COMMAND) != "$PROGRAM"/* ]] || rm $COMMAND
    rm -rf $PROGRAM
    if $purge; then
        rm -rf $SETTINGS $STATE $UNITS/fcwatch.service.d $UNITS/fcwatch-dashboard.service.d
        if getent passwd fcwatch >/dev/null; then userdel fcwatch; fi
        say "removed, with the config, models and journal"
    else
        say "removed; $SETTINGS and $STATE stay, unless you add --purge"
    fi
    if booted; then systemctl daemon-reload; fi
    [[ ! -e $BROKER_CONFIG ]] || say "mosquitto stays as it is set up, since other clients may use it"
}

mosquitto=false dashboard=false remove=false purge=false wheels=""
while (($#)); do
    case $1 in
        --mosquitto) mosquitto=true ;;
        --dashboard) dashboard=true ;;
        --uninstall) remove=true ;;
        --purge) purge=true ;;
        --wheels)
            compgen -G "${2:-.}/fcwatch-*.whl" >/dev/null ||
                fail "--wheels needs a folder with fcwatch's wheel in it; deploy/wheels.sh makes one" 2
            wheels=$(realpath "${2:-.}")
            shift
            ;;
        -h | --help) usage; exit ;;
        *) fail "no option $1; see --help" 2 ;;
    esac
    shift
done
if $purge && ! $remove; then fail "--purge goes with --uninstall" 2; fi

check_system
umask 022
cd /
exec 9>/run/fcwatch-install.lock
flock --nonblock 9 || fail "another install is running"
if $remove; then
    uninstall
    exit
fi

[[ ! -e $UNITS/fcwatch-dashboard.service ]] || dashboard=true
if $mosquitto; then check_broker_is_unconfigured; fi
install_packages 9>&-
mkdir -p $PROGRAM
trap remove_unused_releases EXIT
build_release
if $mosquitto; then set_up_broker; fi
write_settings
check_release
start_release
