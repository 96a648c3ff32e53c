#!/bin/bash
# Builds build-static-ARCH/bin/tracewell: one static file that can push, for a Debian architecture
# such as arm64. It installs a compiler and that architecture's libraries, after adding it to dpkg.
# usage: deploy/build-static.sh ARCH
set -euo pipefail
cd "$(dirname "$0")/.."
. deploy/packages.sh
arch=${1:?which architecture? Such as arm64}

install_packages "${build_tools[@]}" dpkg-dev
triplet=$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_GNU_TYPE 2>/dev/null)
if [[ $arch != "$(dpkg --print-architecture)" ]]; then
    as_root dpkg --add-architecture "$arch"
    install_packages "gcc-${triplet//_/-}"
fi
install_packages "${push_libraries[@]/%/:$arch}" "pkgconf:$arch"
build "build-static-$arch" -DTRACEWELL_STATIC=ON -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_C_COMPILER="$triplet-gcc" -DPKG_CONFIG_EXECUTABLE="/usr/bin/$triplet-pkg-config"
