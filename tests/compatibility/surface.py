"""Lists the public surface of the Octoplane that is installed, one item to a line.

At a release, `python tests/compatibility/surface.py > RELEASE/surface.txt` pins it.
"""

import inspect
import json
import subprocess
import sys

import click

import octoplane
from octoplane.cli.main import octoplane as main


def commands(command, words):
    yield words
    positions = [param for param in command.params if isinstance(param, click.Argument)]
    yield from (f"{words} <argument {number}>" for number, _ in enumerate(positions))
    for param in command.params:
        if isinstance(param, click.Option):
            for flag in (*param.opts, *param.secondary_opts):
                yield f"{words} {flag}" + ("" if param.is_flag else " VALUE")
                if isinstance(param.type, click.Choice):
                    yield from (f"{words} {flag} {choice}" for choice in param.type.choices)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")


def scenario_keys(schema):
    def keys(node, path):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for inner in (*node.get("oneOf", ()), *node.get("anyOf", ()), node.get("items")):
            yield from keys(inner, path) if inner else ()
        properties = node.get("properties", {})
        kind = properties.get("kind", {})
        for name in kind.get("enum") or [kind.get("const")]:
            for key, inner in properties.items():
                longer = f"{path}[{name}].{key}" if name else f"{path}.{key}"
                yield longer
                yield from keys(inner, longer)

    return keys(schema, "scenario")


def parameters(function, name):
    for position, param in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if param.kind is param.KEYWORD_ONLY else position
        yield f"{name}({param.name}: {place})"
        if param.default is not param.empty:
            yield f"{name}({param.name} is optional)"


def names():
    for name in octoplane.__all__:
        thing = getattr(octoplane, name)
        yield f"octoplane.{name}"
        if name in ("run", "Lab", "CongestionControl"):
            yield from parameters(thing, f"octoplane.{name}")
        if inspect.isclass(thing) and name != "Ev" and not issubclass(thing, Exception):
            for member in (*vars(thing), *getattr(thing, "__annotations__", ())):
                if not member.startswith("_"):
                    yield f"octoplane.{name}.{member}"
                    if inspect.isfunction(method := vars(thing).get(member)):
                        yield from parameters(method, f"octoplane.{name}.{member}")


def surface():
    def printed(*words):
        return subprocess.check_output([sys.executable, "-m", "octoplane", *words], text=True)

    bundled = [line.split()[0] for line in printed("scenarios").splitlines() if line[:2].strip()]
    return sorted(
        {
            *commands(main, "octoplane"),
            *scenario_keys(json.loads(printed("schema"))),
            *names(),
            *(f"bundled {name}" for name in bundled),
        }
    )


if __name__ == "__main__":
    print(*surface(), sep="\n")
