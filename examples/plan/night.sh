#!/bin/sh
# Runs plan.yaml in a copy of the sample repository, and shows what landed.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

cp "$here/plan.yaml" "$here/work.sh" .
git add .
git commit --quiet --message 'Plan the night'

printf '\nThe task "refunds" is made to fail, so this run is meant to end with the error plan-incomplete.\n'
printf '\n$ cyberlegion run plan.yaml\n'
if cyberlegion run plan.yaml --format text; then
    exit 1
fi
cyberlegion task show refunds --fields state | grep -q '^state: parked'

for key in postage coupons refunds; do
    printf '\n$ cyberlegion task show %s --fields history\n' "$key"
    cyberlegion task show "$key" --fields history --format text
done

printf '\n$ git log --no-merges main..legion/cart\n'
git --no-pager log --no-merges --format='%h %s' main..legion/cart
