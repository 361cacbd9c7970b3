# shellcheck shell=bash
# What a rank's rendezvous must never show to other users.

# For a rank: notes its secret and its port.
# shellcheck disable=SC2016 # the rank expands these
export NOTE_SECRETS='echo "$RANKFIT_RENDEZVOUS_SECRET $MASTER_PORT" >>secrets'

# shows_no_secret [COMMAND...]: neither what that prints nor any command line on this machine has one.
shows_no_secret() {
    local secret port output
    output=$(ps -e -ww -o args= && "$@")
    shows start-rank
    [[ -s secrets ]]
    while read -r secret port; do
        [[ $secret == rankfit-* ]]
        hides "$secret"
        [[ ! $(grep start-rank <<<"$output") =~ [^0-9a-zA-Z-]${port}[^0-9a-zA-Z]|127\.0\.0\.1 ]]
    done <secrets
}
