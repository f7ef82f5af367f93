#!/bin/sh
# debian-root.sh FOLDER: installs a minimal Debian there, with sysvinit, from the mirror that this
# machine's apt uses. It asks for a login on the console, where root has no password. Run it as root.
set -eu
[ $# -eq 1 ] || { echo "usage: $0 FOLDER" >&2; exit 2; }
[ ! -e "$1" ] || { echo "$1 exists already." >&2; exit 1; }
root=$1

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Label: Debian' | head -n1)
[ -n "$mirror" ] || { echo "apt knows no mirror of Debian's $release: run apt-get update." >&2; exit 1; }
debootstrap --variant=minbase --include=sysvinit-core,login "$release" "$root" "$mirror"

# There are no virtual terminals, and no other file system to mount.
sed -i '/getty.* tty[0-9]/d' "$root/etc/inittab"
echo 'co:2345:respawn:/sbin/getty -L console' >>"$root/etc/inittab"
sed -i 's/^root:[^:]*:/root::/' "$root/etc/shadow"
echo debian >"$root/etc/hostname"
rm -f "$root"/var/cache/apt/archives/*.deb
