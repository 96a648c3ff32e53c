# shellcheck shell=bash
# The packages that Tracewell is built from, and how the other scripts install them and build.

build_tools=(gcc cmake ninja-build pkg-config protobuf-c-compiler)
push_libraries=(libc6-dev libprotobuf-c-dev libuv1-dev libzstd-dev zlib1g-dev libxxhash-dev
    libjansson-dev libssl-dev)
client_packages=("${build_tools[@]}" "${push_libraries[@]}" libcurl4-openssl-dev)
# shellcheck disable=SC2034 # read by the scripts that source this one
build_packages=("${client_packages[@]}" llhttp libsqlite3-dev libsystemd-dev libexpat1-dev)

is_installed() {
    if [[ $1 == llhttp ]]; then
        is_installed libllhttp-dev || is_installed node-llhttp
    else
        dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
    fi
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. Without apt it can only name them.
install_packages() {
    local package missing=() llhttp=node-llhttp
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of: $*" >&2
        return
    fi
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    # Debian 12 has no llhttp library, only its sources.
    if apt-cache show libllhttp-dev >/dev/null 2>&1; then
        llhttp=libllhttp-dev
    fi
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]/#llhttp/$llhttp}" >/dev/null
}

# usage: build FOLDER [CMAKE OPTION]...
build() {
    local folder=$1
    shift
    # A folder that plain CMake has configured keeps its generator.
    CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" --log-level=WARNING "$@"
    cmake --build "$folder" --parallel "$(nproc)"
}
