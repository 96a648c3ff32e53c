#!/bin/bash
# Installs the object store that the tests of several nodes run, and prints the folder to add to
# PATH. It needs micromamba.
#
# usage: PATH=$(tests/cluster/install-minio.sh):$PATH
set -euo pipefail
prefix=$(cd "$(dirname "$0")/../.." && pwd)/build-minio

if [[ ! -x $prefix/bin/minio ]]; then
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        minio-server=2025.01.20 >&2
fi
echo "$prefix/bin"
