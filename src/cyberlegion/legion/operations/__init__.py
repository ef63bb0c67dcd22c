"""What can be asked of the legion: checked arguments in, records out.

The commands, the Python API, MCP and `top` all call these, and nothing below them, so a rule holds
for every way in. An operation takes the `Actor` who asks, checks its arguments before it changes
anything, and fails with a `CodedError`. A `limit` of None or 0 is no limit.

Mail has three modules, since `send`, `inbox` and `await` each start a process and load only their own.
"""
