# shellcheck shell=bash
# Completes tracewell and tracewelld from their own --help. Other words complete as file names.

_tracewell() {
    local program=${1/#\~/$HOME} word=$2 commands command='' typed words
    commands=$("$program" --help | sed -n '/^Commands:/,/^$/{s/^  //; T; s/  .*//p}')
    for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && $'\n'$commands == *$'\n'"$typed"* && $typed ]] && command=$typed
    done
    if [[ $word == -* ]]; then
        words=$("$program" ${command:+"$command"} --help | grep -oE -e '--[a-z][a-z-]*')
    elif [[ -z $command && $3 != -* ]]; then
        words=$(cut -d ' ' -f 1 <<<"$commands")
    else
        words=$(awk -v last="$3" '$1 == last && $2 ~ /^[a-z]/ { print $2 }' <<<"$commands")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word" | sort -u)
}

complete -o default -F _tracewell tracewell tracewelld
