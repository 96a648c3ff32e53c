#!/bin/bash
# Installs what is missing, and makes the Debian packages in build-debs/.
# usage: deploy/build-debs.sh [CMAKE OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
. deploy/packages.sh

install_packages "${build_packages[@]}" dpkg-dev file
# Debian's flags harden the programs.
eval "$(DEB_BUILD_MAINT_OPTIONS=hardening=+all DEB_CFLAGS_MAINT_STRIP=-g dpkg-buildflags --export=sh)"
CFLAGS+=" $CPPFLAGS" build build-debs -DCMAKE_INSTALL_PREFIX=/usr "$@"
cd build-debs
cpack
