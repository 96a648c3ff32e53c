#!/bin/bash
# Makes an authority, ca.pem, unless the folder has one, and has it sign NAME.pem with NAME.key.
# usage: certify.sh FOLDER NAME ALTERNATIVE-NAMES DAYS
set -euo pipefail
cd "$1"
key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
[[ -f ca.pem ]] || openssl req -x509 "${key[@]}" -keyout ca.key -out ca.pem -subj "/CN=Test authority"
openssl req "${key[@]}" -keyout "$2.key" -subj "/CN=$2" |
    openssl x509 -req -CA ca.pem -CAkey ca.key -days "$4" -out "$2.pem" \
        -extfile <(echo "subjectAltName=$3")
