#!/bin/sh
# Runs lead.sh on a copy of the sample repository, with a private tmux server and a scratch hub.
# Nothing of yours is touched, and nothing is left. Needs `cyberlegion` on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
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

# The lead runs in a pane. Its output comes back through a pipe, and its exit status in a file.
mkfifo "$scratch/output"
private_tmux new-session -d -x 120 -y 40 \
    sh -c 'exec >"$2/output" 2>&1; "$1"; echo $? >"$2/status"' sh "$here/lead.sh" "$scratch"
cat "$scratch/output"
exit "$(cat "$scratch/status")"
