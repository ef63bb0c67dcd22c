# A night's work on the sample cart. Scripts stand in for agents: with `defaults: {harness: claude}` in place of
# each `command`, Claude Code would do the same tasks.
name: cart
check: python3 -B -m unittest
tasks:
  # These two change the same line.
  - {key: free, title: Ship free from 40.00, command: ./work.sh}
  - {key: postage, title: Raise postage to 5.99, command: ./work.sh}
  # Each of these passes alone. Together they fail.
  - {key: rename, title: Rename total to subtotal, command: ./work.sh}
  - {key: coupons, title: Add coupons, command: ./work.sh}
  # The second needs the first one's code.
  - {key: tax, title: Add sales tax, command: ./work.sh}
  - {key: receipt, title: Print a receipt, after: [tax], command: ./work.sh}
  # Its worker says that all tests pass. They don't.
  - {key: refunds, title: Add refunds, attempts: 2, command: ./work.sh}
