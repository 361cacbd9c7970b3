#!/usr/bin/env bats
# Every command, option and key that the product takes is in the man pages and the completion.
# bats file_tags=quick

load ../infra/workstation

commands() {
    rankfit --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
}

# options COMMAND: short and long.
options() {
    rankfit "$1" --help | grep -oP '^  \K(-\w, )?--[\w-]+' | tr -s ', ' '\n'
}

# section PAGE HEADING: as plain words, one a line.
section() {
    sed -n "/^#\+ $2\$/,/^#/p" "$ROOT/docs/man/$1.scd" | tr -cs '[:alnum:]-' '\n'
}

# has WORDS WHERE WANTED...
has() {
    local word
    (($# > 2)) || fail "found nothing to look for in $2" || return
    for word in "${@:3}"; do
        grep -qxe "$word" <<<"$1" || fail "$2 lacks $word" || return
    done
}

# completions WORD...: what bash offers for the last word. Bash also splits at equals signs.
completions() {
    bash -c 'source /usr/share/bash-completion/bash_completion && source "$0"
        compopt() { :; }
        COMP_WORDS=(rankfit "$@") COMP_CWORD=$# COMP_LINE="rankfit $*"
        COMP_LINE=${COMP_LINE// = /=}
        COMP_POINT=${#COMP_LINE}
        _rankfit rankfit
        printf "%s\n" "${COMPREPLY[@]}"' "$ROOT/cli/completion.bash" "$@" | sort -u
}

@test "rankfit(1) has every command, with its options and no others" {
    (($(commands | wc -l) >= 5))
    request=$(section rankfit.1 "THE REQUEST")
    for command in $(commands); do
        own=$(section rankfit.1 "rankfit $command")
        [[ $own ]] || fail "docs/man/rankfit.1.scd lacks '## rankfit $command'"
        has "$(section rankfit.1 SYNOPSIS)" "the synopsis" "$command"
        [[ $command != measure || $(options measure) ]] || continue # It has none.
        # shellcheck disable=SC2046
        has "$own$request" "'rankfit $command' in docs/man/rankfit.1.scd" $(options "$command")
        described=$(sed -n "/^## rankfit $command\$/,/^#/p" "$ROOT/docs/man/rankfit.1.scd" |
            grep '^\*-' | grep -oP '\*\K--?\w[\w-]*')
        # shellcheck disable=SC2086
        has "$(options "$command")" "rankfit $command --help" $described
    done
}

@test "spank_rankfit(8) and the sizing page have every --dp- option" {
    mapfile -t wanted < <(options plan | grep -e --dp-)
    has "$(section spank_rankfit.8 OPTIONS)" docs/man/spank_rankfit.8.scd "${wanted[@]}"
    has "$(grep -oP '^\| `\K--[\w-]+' "$ROOT/docs/sizing.md")" docs/sizing.md "${wanted[@]}"
}

@test "rankfit.conf(5) has exactly the keys that are read" {
    keys=$(sed -n '/^static const struct key keys/,/^};/s/^    {"\(\w*\)".*/\1/p' "$ROOT/planner/request/site_keys.c" | sort)
    equal "$(grep -oP '(^|, )\*\K\w+(?=\*=)' "$ROOT/docs/man/rankfit.conf.5.scd" | sort)" "$keys"
}

@test "the search page has every key of the search file" {
    # shellcheck disable=SC2046
    has "$(sed -n '/^## The search file$/,/^## /p' "$ROOT/docs/search.md" | grep '^| `' | grep -oP '`[\w.]+`' | grep -oP '\w+')" docs/search.md \
        $(grep -ohP '(KEY\(|\.key = )"\K\w+(?=")' "$ROOT"/lib/search/{search,candidates}_file.c)
}

@test "the man pages format without a warning" {
    for page in "$ROOT"/docs/man/*.scd; do
        scdoc <"$page" >formatted
        run -0 --separate-stderr env LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings --local-file formatted
        # shellcheck disable=SC2154 # bats sets it
        equal "$stderr" ""
        shows "SEE ALSO"
    done
}

@test "the completion offers every command and every long option" {
    equal "$(completions '')" "$(commands | sort)"
    for command in $(commands); do
        equal "$(completions "$command" -- | tr -d = | sort)" "$({ echo --help && options "$command"; } | grep -e ^-- | sort)"
    done
}

@test "the completion offers values, files, folders and programs" {
    mkdir "my runs"
    touch "my sweep.yaml"
    equal "$(completions plan --dp-env = n)" none
    equal "$(completions plan --hint no)" nomultithread
    equal "$(completions plan --dp-world-sizes '')" ""
    equal "$(completions config '' | xargs)" "check generate"
    equal "$(completions plan --dp-search = my)" "$(lines "my runs" "my sweep.yaml")"
    equal "$(completions search "my")" "$(lines "my runs" "my sweep.yaml")"
    equal "$(completions search -o my)" "my runs"
    equal "$(completions sbatch --dp-loader = f)" force
    equal "$(completions sbatch --dp-workers = 2 my)" "$(lines "my runs" "my sweep.yaml")"
    equal "$(completions status my)" "my runs"
    equal "$(completions run --dp-workers = 2 -- printen)" printenv
    equal "$(completions nonsense --)" --help
}
