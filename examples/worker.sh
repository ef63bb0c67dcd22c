#!/bin/sh
# A unit with no model in it: it reads its brief, does the job in its own worktree, and replies.
set -eu

brief=$(cyberlegion mail read "$CYBERLEGION_BRIEF" --ack --fields body)

case $brief in
    *tests*)
        python3 -B -m unittest 2>&1 | tail -n 3
        ;;
    *TODO*)
        git grep -n TODO
        ;;
    *typo*)
        sed 's/ teh / the /g' README.md >README.new
        mv README.new README.md
        git commit --quiet --all --message 'Fix typos in the README'
        git show --stat --format='%h %s'
        ;;
    *)
        echo "I can run the tests, list the TODOs or fix typos, but not this."
        ;;
esac | cyberlegion mail reply "$CYBERLEGION_BRIEF" --body-file -
