#!/usr/bin/env bash
# Uses unmix as others do, away from the checkout: check_install.sh BUILD_FOLDER WHEEL
set -euo pipefail

build=$(realpath "$1")
wheel=$(realpath "$2")
examples=$(realpath "$(dirname "$0")/../examples")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cmake --install "$build" --prefix prefix > /dev/null
for language in c cpp; do
  cmake -S "$examples/$language" -B $language -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" > /dev/null
  cmake --build $language
  for program in $language/*_example; do "$program"; done
done

"${PYTHON:-python3}" -m venv venv
venv/bin/pip install -q --no-compile --disable-pip-version-check "$wheel"
venv/bin/unmix demo
if ldd venv/lib/python*/site-packages/unmix/_core*.so | grep -E 'hwy|tbb|blas' | grep -v "$work"; then
  echo "the wheel needs the system libraries above" >&2
  exit 1
fi
