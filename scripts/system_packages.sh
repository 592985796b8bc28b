#!/usr/bin/env bash
# Installs the missing Debian or Ubuntu packages of one group: build, sanitize, lint or bench.
set -euo pipefail

case "$1" in
  build) wanted=(g++ cmake ninja-build python3-dev python3-venv libhwy-dev libtbb-dev libeigen3-dev
    libopenblas-dev librandom123-dev nlohmann-json3-dev libgtest-dev) ;;
  sanitize) wanted=(clang libclang-rt-dev) ;;
  lint) wanted=(git clang-format clang-tidy libitpp-dev) ;;
  bench) wanted=(libitpp-dev) ;;
  *) echo "the group is '$1'; it must be build, sanitize, lint or bench" >&2; exit 2 ;;
esac

if ! command -v apt-get > /dev/null; then
  echo "There is no apt-get here, so make sure of the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  state=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null || true)
  [[ $state == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! sudo -n true 2> /dev/null; then
    echo "Installing system packages needs root. Run this, then make again:" >&2
    echo "  sudo apt-get update && sudo apt-get install -y ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq -y --no-install-recommends "${missing[@]}" > /dev/null
