#!/usr/bin/env bash
# `make fresh`: an ordinary user tries the last commit in a clean Debian root. See docs/testing.md.
set -euo pipefail
cd "$(dirname "$0")/../.."
if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null || ! command -v bwrap >/dev/null; then
  echo "Run this as root, with debootstrap and bubblewrap installed." >&2
  exit 1
fi

root=$(mktemp -d)
trap 'echo "The run did not finish. Its root is kept in $root." >&2' EXIT
chmod 755 "$root"

# What this machine needs to reach the package registries.
mapfile -t access < <(env | grep -iE '^(\w+_proxy|pip_index_url|hf_hub_\w+)=' || true)
access+=({SSL_CERT_FILE,PIP_CERT}=/etc/ssl/host.crt)

# Not chroot, inside which no user namespace can be made, and so no sandbox.
inside() {
  bwrap --die-with-parent --bind "$root" / --dev /dev --chmod 1777 /dev/shm --bind /proc /proc \
    --ro-bind /sys /sys --ro-bind /etc/ssl/certs/ca-certificates.crt /etc/ssl/host.crt --chdir / \
    env -i LANG=C.UTF-8 "${access[@]}" "$@"
}
as_root() { inside PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"; }
as_user() {
  inside PATH=/usr/bin HOME=/home/owner setpriv --reuid=owner --regid=owner --clear-groups \
    env --chdir=/home/owner/imbridge "$@"
}
install_packages() { as_root apt-get install -y -qq --no-install-recommends "$@" >/dev/null; }

debootstrap --variant=minbase --include=ca-certificates "${SUITE:-bookworm}" "$root" ${MIRROR:+"$MIRROR"} >/dev/null
cp /etc/hosts "$root/etc/hosts"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # no package starts its service
chmod +x "$root/usr/sbin/policy-rc.d"
as_root useradd --create-home owner
git clone --quiet --no-hardlinks . "$root/home/owner/imbridge"
as_root chown -R owner: /home/owner

echo "== With only what the README names"
install_packages python3 python3-venv git make
printf '!ls\n' | as_user make run | grep -x pyproject.toml
as_user make test ARGS="-n 0 -q -p tests.fresh.spread"

echo "== With the programs of the sandbox, runners, screens, voice notes and the tray"
install_packages at-spi2-core bubblewrap chromium curl dbus espeak-ng fontconfig fonts-dejavu-core \
  fonts-noto-color-emoji fonts-wqy-microhei nats-server xclip xdotool xterm xvfb
as_user make test ARGS="-n 0 -q -p tests.fresh.spread"

echo "== Each extra alone, and upgrades"
as_user .venv/bin/pytest -v tests/fresh/installs.py tests/fresh/upgrades.py

trap - EXIT
rm -rf --one-file-system "$root"
echo "== All passed"
