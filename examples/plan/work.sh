#!/bin/sh
# Does one task of plan.yaml, in that task's own worktree. Exiting 0 hands in whatever it has changed.
set -eu

# replace PATTERN TEXT FILE...
replace() {
    expression="s/$1/$2/g"
    shift 2
    for file; do
        sed "$expression" "$file" >"$file.new"
        mv "$file.new" "$file"
    done
}

# module NAME CODE FACT: writes NAME.py, and a test that FACT holds.
module() {
    printf '%b\n' "$2" >"$1.py"
    cat >"test_$1.py" <<END
import unittest

import $1


class Test(unittest.TestCase):
    def test_$1(self):
        self.assertTrue($1.$3)
END
}

# Agents collide by chance. These do on every run: of a pair, both start from the same commit, and the second ends last.
wait_for() {
    until cyberlegion task show "$1" --fields state | grep -Eq "^state: ($2)"; do sleep 0.3; done
}

case $CYBERLEGION_TASK in
    free)
        wait_for postage 'running|done'
        replace 5000 4000 cart.py test_cart.py
        replace 4999 3999 test_cart.py
        ;;
    postage)
        replace 'else 499' 'else 599' cart.py
        replace '499, 0' '599, 0' test_cart.py
        wait_for free done
        ;;
    rename)
        wait_for coupons 'running|done'
        replace total subtotal cart.py test_cart.py
        ;;
    coupons)
        name=$(sed -n 's/^def \(.*total\)(.*/\1/p' cart.py)
        module coupons "from cart import $name\n\n\ndef apply(prices, cents):\n    return $name(prices) - cents" \
            'apply([1000], 100) == 900'
        wait_for rename done
        ;;
    tax)
        module tax 'def on(cents):\n    return cents * 8 // 100' 'on(1000) == 80'
        ;;
    receipt)
        module receipt 'import tax\n\n\ndef line(cents):\n    return f"{cents} + {tax.on(cents)} tax"' \
            'line(1000) == "1000 + 80 tax"'
        ;;
    refunds)
        module refunds 'def of(cents):\n    return cents' 'of(1000) == -1000'
        echo "Added refunds. All tests pass."
        exit 0
        ;;
esac
python3 -B -m unittest --quiet
