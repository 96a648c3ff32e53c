#compdef tracewell tracewelld
# Completes both from their own --help.

local program=${~words[1]}
local -a commands options command
commands=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*  \(.*\)/\1:\2/p')"})
local -a names=(${commands%%:*}) typed=(${words[2,CURRENT-1]})
command=(${typed:*names})

if [[ $PREFIX == -* ]]; then
    options=(${(f)"$($program $command[1] --help |
        sed -n 's/^ *\(-., \)\?\(--[a-z-]*\) \([^ ]* \)\? */\2:/p')"})
    _describe option options
elif [[ -z $command && $words[CURRENT-1] != -* ]]; then
    _describe command commands
else
    _files
fi
