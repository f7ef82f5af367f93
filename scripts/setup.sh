#!/bin/sh
# Installs what is missing: Debian packages, then the Python environment in .cache/venv.
# Silent and quick when there is nothing to do.
#
#   --lint, --image, --debug, --test   also what linting, boot images, gdb or the tests need
#   --browser                          also Chromium and Selenium, for tests/browser
#   --check                            only fail, with a list, if the compilers are missing
set -eu
cd "$(dirname "$0")/.."
exec >&2

options=" $* "
missing=

wanted() {
  case $options in *" $1 "*) ;; *) return 1 ;; esac
}

# need PACKAGE COMMAND...: the package is missing if the command fails.
need() {
  package=$1
  shift
  "$@" >/dev/null 2>&1 || missing="$missing $package"
}

is_static() {
  test -x "$1" && ! ldd "$1"
}

find_missing() {
  missing=
  need make command -v make
  need g++ command -v g++ # it brings binutils, and libasan and libtsan for the host tests
  need linux-libc-dev test -e /usr/include/linux/errno.h
  need dpkg-dev command -v dpkg-source
  need libglib2.0-dev pkg-config --exists glib-2.0 # it brings pkg-config
  need musl-tools command -v musl-gcc
  need busybox-static is_static "${BUSYBOX:-/bin/busybox}"
  ! wanted --check || return 0
  need qemu-system-x86 command -v qemu-system-x86_64
  need e2fsprogs test -x /sbin/mke2fs
  [ -x .cache/venv/bin/pip ] || need python3-venv python3 -c 'import ensurepip'
  if wanted --image || wanted --test; then
    need grub-common command -v grub-mkrescue
    need grub-pc-bin test -d /usr/lib/grub/i386-pc
    need grub-efi-amd64-bin test -d /usr/lib/grub/x86_64-efi
    need xorriso command -v xorriso
    need mtools command -v mformat
  fi
  if wanted --debug || wanted --test; then need gdb command -v gdb; fi
  if wanted --test; then
    need git command -v git
    need debootstrap test -x /usr/sbin/debootstrap
    need fdisk test -x /sbin/sfdisk
    need ovmf test -e /usr/share/ovmf/OVMF.fd
    need bochs command -v bochs-bin
    need bochsbios test -e /usr/share/bochs/BIOS-bochs-latest
    need bochs-term test -e /usr/lib/x86_64-linux-gnu/bochs/plugins/libbx_term_gui.so
    need vgabios test -e /usr/share/vgabios/vgabios.bin
  fi
  if wanted --browser; then
    need chromium command -v chromium
    need chromium-driver command -v chromedriver
  fi
  if wanted --lint; then
    need git command -v git
    need clang-format-19 command -v clang-format-19
    need clang-tidy-19 command -v clang-tidy-19
    need shellcheck command -v shellcheck
  fi
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

give_up() {
  echo "Abel needs these packages (Debian's names):$missing"
  echo "$1 Install them, then try again."
  exit 1
}

install_packages() {
  command -v apt-get >/dev/null || give_up "This machine has no apt."
  [ "$(id -u)" = 0 ] || command -v sudo >/dev/null || give_up "You are not root and have no sudo."
  echo "Installing with apt:$missing"
  as_root apt-get update -qq || echo "apt-get update failed; going on with the lists at hand."
  # shellcheck disable=SC2086 # one word per package
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends $missing || give_up "apt failed."
}

install_extra() {
  .cache/venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[$1]"
}

# The environment holds absolute paths, so it is stale in a checkout that has moved.
install_python_environment() {
  stamp=.cache/venv/installed
  current="$(pwd -P) $(cksum <pyproject.toml)"
  installed=$(cat "$stamp" 2>/dev/null || true)
  [ "$installed" != "$current" ] || return 0
  echo "Installing the Python packages of pyproject.toml in .cache/venv"
  case $installed in
    "$(pwd -P) "*) ;;
    *) python3 -m venv --clear .cache/venv ;;
  esac
  install_extra dev
  echo "$current" >"$stamp"
}

if [ "$(uname -sm)" != "Linux x86_64" ]; then
  echo "Abel's build needs x86-64 Linux, and this is $(uname -sm)."
  exit 1
fi

if wanted --check; then
  find_missing
  [ -z "$missing" ] || give_up "They compile the kernel and its programs."
  exit
fi

mkdir -p .cache
exec 9>.cache/setup.lock
flock 9

find_missing
[ -z "$missing" ] || install_packages
install_python_environment
if wanted --browser; then .cache/venv/bin/python -c 'import selenium' 2>/dev/null || install_extra browser; fi
