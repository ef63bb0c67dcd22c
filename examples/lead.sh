#!/bin/sh
# A lead: run it from any terminal, in a git repository. It hands out three jobs and collects the answers.
set -eu
worker=$(cd "$(dirname "$0")" && pwd)/worker.sh

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

# Spawns a unit, and prints the thread on which it will reply.
delegate() {
    cyberlegion spawn --harness command --handle "$1" --task "$2" --fields thread -- "$worker" |
        sed -n 's/^thread: //p'
}

tests=$(delegate tester 'run the tests')
todos=$(delegate scout 'list the TODOs')
typos=$(delegate editor 'fix the typos in the README')

show cyberlegion who --fields handle,status,branch
show cyberlegion mail await --all --thread "$tests" --thread "$todos" --thread "$typos" \
    --timeout 1m --fields sender,body --format text
# The editor's commit is not merged, so its branch is kept.
show cyberlegion unit close tester scout editor
show git --no-pager log --all --graph --format='%s%d'
