#!/bin/sh
# Writes a program's man page from its --help, and from that of each command that has its own.
# usage: deploy/manual.sh PROGRAM OUTPUT
set -eu
program=$1
name=${program##*/}
overview=$("$program" --help)
version=$("$program" --version)

# Help is a line of usage, a sentence, and then paragraphs. In those, a title ends in a colon, and
# an indented line is a term and its meaning. $1 is the command, if any.
to_roff() {
    sed 's/\\/\\e/g; s/-/\\-/g' | awk -v name="$name" -v command="$1" '
        NR == 1 { usage = substr($0, length("Usage: ") + 1); next }
        NR == 2 && command { print ".SH " name " " command "\n.B " usage "\n.PP\n" $0; next }
        NR == 2 { print ".SH NAME\n" name " \\- " $0 "\n.SH SYNOPSIS\n.B " usage; next }
        /^$/ { print ".PP"; next }
        /^[^ ].*:$/ { print (command ? ".SS " : ".SH ") substr($0, 1, length($0) - 1); next }
        /^ / {
            sub(/^ +/, "")
            if (!match($0, /  +/)) match($0, /^[^ ]+ [^ ]+ /)
            term = substr($0, 1, RSTART + RLENGTH - 1)
            sub(/ +$/, "", term)
            print ".TP\n.B " term "\n\\&" substr($0, RSTART + RLENGTH)
            next
        }
        { print "\\&" $0 }'
}

{
    echo ".TH $name 1 \"\" \"$version\""
    printf '%s\n' "$overview" | to_roff ""
    for command in $(echo "$overview" | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p' | uniq); do
        help=$("$program" "$command" --help)
        [ "$help" = "$overview" ] || printf '%s\n' "$help" | to_roff "$command"
    done
    printf '.SH SEE ALSO\nThe manual, in share/doc/tracewell.\n'
} >"$2"
