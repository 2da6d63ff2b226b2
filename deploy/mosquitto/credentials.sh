#!/usr/bin/env bash
# Makes the files that fcwatch.conf names. Whatever exists is kept, so it is safe to run again.
set -euo pipefail

usage() {
    cat <<END
Usage: $0 FOLDER [--user NAME]... [--host NAME_OR_ADDRESS]...

  --user   Give this user a random password, saved in FOLDER/private/NAME.password.
  --host   Issue the broker's certificate anew, for these as well as this machine's name and loopback.
END
}

fail() {
    echo "credentials.sh: $1" >&2
    exit 2
}

make_authority() {
    openssl req -x509 "${new_key[@]}" -keyout private/ca.key -out ca.crt -days 7300 \
        -subj "/CN=fcwatch authority $(openssl rand -hex 4)" \
        -addext "keyUsage=critical,keyCertSign,cRLSign" 2>private/openssl.log
}

make_certificate() {
    local host names="IP:127.0.0.1"
    for host in localhost "$(uname -n)" "$(uname -n).local" "${hosts[@]}"; do
        if [[ $host =~ ^[0-9.]+$ || $host == *:* ]]; then names+=",IP:$host"; else names+=",DNS:$host"; fi
    done
    # The old pair stays until the new one is whole.
    openssl req -x509 "${new_key[@]}" -keyout private/server.key -out private/server.crt -days 3650 \
        -CA ca.crt -CAkey private/ca.key -subj "/CN=fcwatch broker" -addext "subjectAltName=$names" \
        -addext "basicConstraints=critical,CA:FALSE" -addext "extendedKeyUsage=serverAuth" \
        2>private/openssl.log || fail "no certificate for $names: $(tail -n 1 private/openssl.log)"
    mv private/server.key private/server.crt .
}

add_user() {
    local user=$1
    if cut -d: -f1 passwords | grep -qxF -- "$user"; then return; fi
    [[ -s private/$user.password ]] || openssl rand -hex 16 >"private/$user.password"
    # Hashed in a file, as a command line can be read by every user.
    echo "$user:$(<"private/$user.password")" >private/entry
    mosquitto_passwd -U private/entry
    cat private/entry >>passwords
    rm private/entry
}

case ${1:--} in
    -h | --help) usage; exit ;;
    -*) usage >&2; exit 2 ;;
esac
here=$(dirname "$(realpath "$0")") folder=$1 users=() hosts=()
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc)
shift
while (($#)); do
    [[ ${2:-} =~ ^[[:alnum:]:][[:alnum:]_.:-]*$ ]] || fail "$1 needs a name of letters, digits, _, . and -"
    case $1 in
        --user) [[ $2 != *:* ]] || fail "a user's name cannot hold a colon"; users+=("$2") ;;
        --host) hosts+=("$2") ;;
        *) fail "no option $1; see --help" ;;
    esac
    shift 2
done

umask 077
[[ -d $folder ]] || install -d -m 755 "$folder"
cd "$folder"
mkdir -p private
touch passwords
[[ -e acl ]] || cp "$here/acl" acl
if [[ ! -e server.crt ]] || ((${#hosts[@]})); then
    [[ -e ca.crt ]] || make_authority
    make_certificate
    chmod 644 ca.crt server.crt
fi
for user in "${users[@]}"; do add_user "$user"; done
# mosquitto reads these after it has given up root. It has no need of the authority's key or plain passwords.
if ((EUID == 0)) && getent passwd mosquitto >/dev/null; then
    chown mosquitto: acl passwords server.key
fi
