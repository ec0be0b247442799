#!/usr/bin/env bash
# Prepares the VM, as root. With arguments, runs only the steps that they name.
set -euo pipefail

checkout=${CHECKOUT:-/octoplane}
user=${VM_USER:-vagrant}
export DEBIAN_FRONTEND=noninteractive

install_packages() {
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends "$@"
}

base() {
    install_packages ca-certificates curl gnupg make
    make --directory "$checkout" packages
}

# The P4 project's own binary packages, from its repository on the openSUSE Build Service.
p4() {
    if [ "$(dpkg --print-architecture)" != amd64 ]; then
        echo "Skipping p4c and BMv2 on this architecture; the native back end needs neither."
        return
    fi
    local release repository key=/usr/share/keyrings/p4lang.gpg
    # shellcheck disable=SC1091  # it is the guest's file
    release=$(. /etc/os-release && echo "$VERSION_ID")
    repository="https://download.opensuse.org/repositories/home:/p4lang/xUbuntu_$release"
    curl --fail --silent --show-error --location "$repository/Release.key" |
        gpg --dearmor --yes --output "$key"
    echo "deb [signed-by=$key] $repository/ /" >/etc/apt/sources.list.d/p4lang.list
    install_packages p4lang-p4c p4lang-bmv2
}

# The virtual environment lives outside the shared folder, where the host keeps its own.
octoplane() {
    local venv
    venv="$(getent passwd "$user" | cut -d: -f6)/venv"
    runuser -u "$user" -- make --directory "$checkout" setup VENV="$venv"
    printf 'export VENV=%q PATH=%q:"%s"\n' "$venv" "$venv/bin" "\$PATH" >/etc/profile.d/octoplane.sh
    runuser -u "$user" -- "$venv/bin/octoplane" doctor
}

[ $# -gt 0 ] || set -- base p4 octoplane
for step in "$@"; do
    case $step in
    base) base ;;
    p4) p4 ;;
    octoplane) octoplane ;;
    *)
        echo "no step named $step; the steps are base, p4 and octoplane" >&2
        exit 2
        ;;
    esac
done
