#!/bin/sh
# Installs the Debian packages that are missing. Arguments are PROGRAM:PACKAGE pairs.
# With nothing missing it runs neither sudo nor apt-get.
set -eu
PATH="$PATH:/usr/sbin:/sbin"

has() {
    if [ "$1" = Python.h ]; then
        [ -f "$("${PYTHON:-python3}" -c 'import sysconfig as s; print(s.get_path("include"))')/$1" ]
    else
        command -v "$1" >/dev/null
    fi
}

missing=""
for pair in "$@"; do
    has "${pair%%:*}" || missing="$missing ${pair#*:}"
done
"${PYTHON:-python3}" -c 'import ensurepip, venv' 2>/dev/null || missing="$missing python3-venv"
echo '#include <stdio.h>' | cc -E - >/dev/null 2>&1 || missing="$missing gcc libc6-dev"
[ -n "$missing" ] || exit 0

sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
if ! command -v apt-get >/dev/null || ! command -v "${sudo:-env}" >/dev/null; then
    echo "Cannot install these here, so go on without them:$missing" >&2
    exit 0
fi
echo "Installing:$missing"
$sudo apt-get update -qq || echo "apt-get update failed; trying the lists at hand" >&2
# shellcheck disable=SC2086  # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends $missing >/dev/null
