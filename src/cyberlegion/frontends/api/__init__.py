"""The Python API's implementation. Private: import its names from `cyberlegion` itself.

Like the commands, it only checks its arguments and calls the layers below.
"""
