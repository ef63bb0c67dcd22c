"""The Python API's implementation. Private: import its names from `cyberlegion` itself.

Like a command, a method converts its arguments, calls one operation and shapes the result.
"""
