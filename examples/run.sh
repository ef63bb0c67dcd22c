#!/bin/sh
# Runs an example on a copy of the sample repository, with a private tmux server and a scratch hub:
#   run.sh team    lead.sh and fan_out.py
#   run.sh plan    plan/plan.yaml
# Nothing of yours is touched, and nothing is left. The virtual environment must be first on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
case ${1:-team} in
    team) leads='cyberlegion unit register --handle lead >/dev/null &&  # Only so that `who` has a name for it.
        "$1/lead.sh" && printf "\n$ python fan_out.py\n" && python3 "$1/fan_out.py"' ;;
    plan) leads='"$1/plan/night.sh"' ;;
    *) echo "usage: $0 [team|plan]" >&2 && exit 2 ;;
esac
scratch=$(mktemp -d /tmp/legion.XXXXXX)
private_tmux() { tmux -S "$scratch/tmux" -f /dev/null "$@"; }
trap 'private_tmux kill-server 2>/dev/null || true; rm -rf "$scratch"' EXIT

unset TMUX TMUX_PANE CYBER_MUX CYBER_MUX_PANE CYBERLEGION_AGENT_ID
export CYBERLEGION_ROOT="$scratch/hub" GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_NAME=demo GIT_AUTHOR_EMAIL=demo@example.invalid
export GIT_COMMITTER_NAME=demo GIT_COMMITTER_EMAIL=demo@example.invalid

cp -R "$here/sample" "$scratch/cart"
cd "$scratch/cart"
git init --quiet --initial-branch=main
git add .
git commit --quiet --message 'Add the cart'

# The leads run in a pane. Their output comes back through a pipe, and their exit status in a file.
mkfifo "$scratch/output"
private_tmux new-session -d -x 120 -y 40 \
    sh -c 'exec >"$2/output" 2>&1; '"$leads"'; echo $? >"$2/status"' sh "$here" "$scratch"
cat "$scratch/output"
exit "$(cat "$scratch/status")"
