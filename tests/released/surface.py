"""What the importable `cyberlegion` offers its users, as plain data that `promises.broken` can compare.

It imports nothing of the tests', since `snapshot.py` also runs it beside a release's own.
"""

import asyncio
import dataclasses
import inspect
import itertools
import sys
import tempfile

from mcp import Client, StdioServerParameters

import cyberlegion
from cyberlegion.commands import PROGRAMS
from cyberlegion.contract.errors import CODES
from cyberlegion.frontends.cli.reference import VARIABLES

_SPECIAL_METHODS = ("__init__", "__enter__", "__exit__")


def commands():
    found = {}
    for program in PROGRAMS.values():
        found[f"{program.name} (any command)"] = _arguments(program.flags)
        for alias, path in program.aliases.items():
            found[f"{program.name} {alias}"] = {"alias of": path}
        for path in ("", *program.paths):
            found[f"{program.name} {path}".strip()] = _command(program.load(path))
    return found


def errors():
    return {code: {"exit": status} for code, (status, _) in CODES.items()}


def variables():
    return sorted(VARIABLES)


def mcp():
    async def tools(*flags):
        with tempfile.TemporaryDirectory() as folder:
            server = StdioServerParameters(
                command=sys.executable,
                args=["-m", "cyberlegion", "mcp", *flags],
                env={"HOME": folder, "CYBERLEGION_ROOT": f"{folder}/hub", "CYBER_MUX": "none"},
                cwd=folder,
            )
            async with Client(server) as client:
                return {tool.name: _tool(tool.input_schema) for tool in (await client.list_tools()).tools}

    return {"mcp": asyncio.run(tools()), "mcp --allow-spawn": asyncio.run(tools("--allow-spawn"))}


def python():
    found = {name: describe_class(getattr(cyberlegion, name)) for name in cyberlegion.__all__}
    error = cyberlegion.CodedError("usage-error", "wrong")
    found["CodedError"]["attributes"] = sorted(name for name in dir(error) if not hasattr(Exception, name))
    return found


PARTS = {part.__name__: part for part in (commands, errors, variables, mcp, python)}


def describe_class(kind):
    if dataclasses.is_dataclass(kind):
        fields = {field.name: field.type for field in dataclasses.fields(kind) if field.name[0] != "_"}
        return {"fields": fields, "frozen": kind.__dataclass_params__.frozen}
    methods = inspect.getmembers(kind, inspect.isfunction)
    return {
        "is an exception": issubclass(kind, Exception),
        "methods": {
            name: _signature(each) for name, each in methods if name[0] != "_" or name in _SPECIAL_METHODS
        },
    }


def outline(value):
    """The keys of a payload at every depth, with each one's type. A list's rows are merged under `[]`."""
    if isinstance(value, dict):
        return {key: outline(item) for key, item in value.items()}
    if isinstance(value, list):
        merged = None
        for item in value:
            merged = _merge(merged, outline(item))
        return {"[]": merged}
    if value is None:
        return None
    return {str: "string", bool: "boolean", int: "number", float: "number"}[type(value)]


def _merge(one, other):
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _merge(one.get(key), other.get(key)) for key in one | other}
    return one or other


def _command(command):
    shape = command.shape
    tables = {"(top)": shape.record, **shape.tables} if shape.record else shape.tables
    found = _arguments(command.args)
    found["requires"] += [" or ".join(names) for names in command.one_of]
    pairs = (pair for names in command.exclusive for pair in itertools.combinations(sorted(names), 2))
    found["conflicts"] = [list(pair) for pair in pairs]
    found["fields"] = {key: sorted(table.fields) for key, table in tables.items()}
    return found


def _arguments(args):
    found, places = {}, itertools.count(1)
    for arg in args:
        # A positional argument's name is never typed, so it is known by its place.
        name = arg.name if arg.is_flag or arg.is_rest else f"#{next(places)}"
        described = {"kind": arg.kind, "repeats": arg.repeats, "choices": list(arg.choices) or "any"}
        found[name] = (described, arg.required)
    return {
        "arguments": {name: described for name, (described, _) in found.items()},
        "requires": [name for name, (_, required) in found.items() if required],
    }


def _tool(schema):
    arguments = {name: _schema(each) for name, each in schema["properties"].items()}
    return {"arguments": arguments, "requires": schema.get("required", [])}


def _schema(schema):
    if schema["type"] == "array":
        return {"type": "array", "items": _schema(schema["items"])}
    return {"type": schema["type"], "choices": schema.get("enum", "any")}


def _signature(function):
    arguments, requires = {}, []
    for place, each in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        name = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, each.name)
        arguments[name] = {"kind": each.kind.description}
        if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD):
            arguments[name]["place"] = place
        if each.default is not each.empty:
            arguments[name]["default"] = repr(each.default)
        elif name == each.name:
            requires.append(name)
    return {"arguments": arguments, "requires": requires}
