#!/bin/bash
# Installs what is missing, builds, and runs the tests.
# usage: [BUILD=FOLDER] tests/run.sh [CMAKE OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
. deploy/packages.sh
folder=${BUILD:-build}

install_packages "${build_packages[@]}" g++ libcmocka-dev python3 openssl curl
build "$folder" -DTRACEWELL_TESTS=ON "$@"
cd "$folder"
ctest --output-on-failure --no-tests=error --parallel "$(nproc)"
