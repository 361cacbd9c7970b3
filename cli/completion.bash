# shellcheck shell=bash
# Bash completion for rankfit. Commands, options and choices come from its --help.

_rankfit_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# _rankfit_value OPTION KIND: KIND is what --help shows after the equals sign.
_rankfit_value() {
    case $1=$2 in
    *=FOLDER) _filedir -d ;;
    *=FILE | *=IMAGE) _filedir ;;
    --partition=*) _rankfit_offer "$(sinfo --noheader --format=%R 2>/dev/null)" ;;
    --hint=*) _rankfit_offer "multithread nomultithread" ;;
    --cpu-bind=*) _rankfit_offer "none cores threads sockets" ;;
    *) _rankfit_offer "$(tr '|' '\n' <<<"$2" | grep -x '[a-z]\+')" ;;
    esac
}

_rankfit() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split was_split line letter name kind i
    local -a options=(--help)
    local -A names=() kinds=()
    local pattern='^  ((-[a-zA-Z]), )?(--[a-z-]+)(=([^ ]+))?'
    _init_completion -s || return

    if ((cword == 1)); then
        if [[ $cur == -* ]]; then
            _rankfit_offer "--help --version"
        else
            _rankfit_offer "$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
        fi
        return
    fi

    while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        letter=${BASH_REMATCH[2]} name=${BASH_REMATCH[3]} kind=${BASH_REMATCH[5]}
        options+=("$name${kind:+=}")
        [[ $kind ]] || continue
        kinds[$name]=$kind
        names[$name]=$name
        names[${letter:-$name}]=$name
    done < <("$1" "${words[1]}" --help 2>/dev/null)

    if [[ ${words[1]} == run || ${words[1]} == measure ]]; then
        for ((i = 2; i < COMP_CWORD; i++)); do
            [[ ${COMP_WORDS[i]} == -- ]] || continue
            _command_offset $((i + 1))
            return
        done
    fi

    name=${names[${prev:- }]-}
    if [[ $name ]]; then
        _rankfit_value "$name" "${kinds[$name]}"
    elif [[ $cur == -* ]]; then
        _rankfit_offer "${options[*]}"
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif [[ ${words[1]} == config ]] && ((cword == 2)); then
        _rankfit_offer "generate check"
    elif [[ ${words[1]} == status ]]; then
        _filedir -d
    elif [[ ${words[1]} == run || ${words[1]} == measure ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$cur")
    elif [[ ${words[1]} != plan && ${words[1]} != prune ]]; then
        _filedir
    fi
}

complete -F _rankfit rankfit
