"""Parses a YAML file into plain dicts, lists and strings, and keeps the line of each part.

Scalars stay strings, for the models to read. That keeps YAML's own guesses out: it would
take `010` for eight and `no` for false.

The values are built from libyaml's events. `yaml.compose` is twice as slow, and would build the
whole tree before the limits on depth and size could be checked.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from octoctl.model.errors import InputError
from octoctl.model.text import printable
from octoplane.scenario.text import keyword, read_text

Location = tuple[str | int, ...]

MAX_BYTES = 8 << 20
MAX_DEPTH = 32
# A key or a scalar counts once, and a list or a mapping twice.
MAX_VALUES = 1_000_000
# Past so many, it pays to count the rest before reading them.
_MANY_VALUES = 10_000
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_HINTS = {
    "\t": "indent with spaces, not tabs",
    "```": "remove the Markdown fence",
    ";": "separate with commas, not semicolons",
}
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_FIRST_LINE = re.compile(r"^ *(?!---|%)([^\s#].*)", re.MULTILINE)


def _splits(value: Any, key: Any, following: Any) -> bool:
    """Says whether YAML has cut a number at its comma.

    Between braces it ends `1,5us` at the comma, and takes `5us` for a key with no value.
    """
    return (
        isinstance(value, yaml.ScalarEvent)
        and value.value[-1:].isdigit()
        and isinstance(following, yaml.ScalarEvent)
        and not (following.value or following.style)
        and getattr(value.end_mark, "index", None) == key.start_mark.index - 1
    )


class Document:
    """A parsed YAML file, which can point an error at the line of any of its parts.

    `name` stands for it in messages, and relative paths in it start at `directory`.
    """

    def __init__(self, text: str, name: str, directory: Path, *, fold_keys: bool = True) -> None:
        """Parses the text. With `fold_keys`, the key `Link-Rate` is read as `link_rate`."""
        self.text = text
        self.name = name
        self.directory = directory
        # The file that it was read from, if any.
        self.path: Path | None = None
        self._lines: dict[Location, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._fold_keys = fold_keys
        self.data = self._parse()

    @classmethod
    def read(cls, path: Path, *, fold_keys: bool = True) -> "Document":
        text = read_text(path, MAX_BYTES)
        document = cls(text, str(path), path.absolute().parent, fold_keys=fold_keys)
        document.path = path.absolute()
        return document

    @property
    def title(self) -> str:
        """Returns the file's name without its extension, safe to print."""
        return printable(Path(self.name).stem)

    def error(self, location: Location, message: str) -> InputError:
        location = self._as_written(location)
        while location and location not in self._lines:
            location = location[:-1]
        return InputError(f"{self.name}:{self._lines.get(location, 1)}: {message}")

    @contextmanager
    def blame(self, *location: str | int) -> Iterator[None]:
        """Adds this location's file and line to any input error that is raised inside."""
        try:
            yield
        except InputError as error:
            raise self.error(location, str(error)) from None

    def _as_written(self, location: Location) -> Location:
        """Returns a location with its keys in the case that the file uses."""
        written: list[str | int] = []
        value = self.data
        for part in location:
            if isinstance(value, dict):
                if part not in value:
                    part = next((key for key in value if key.lower() == part), part)
                value = value.get(part)
            elif isinstance(value, list) and isinstance(part, int) and part < len(value):
                value = value[part]
            written.append(part)
        return tuple(written)

    def _parse(self) -> Any:
        self._events = yaml.parse(self.text, _LOADER)
        found = None
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    value = self._value(event, ())
                    if found is not None and value is not None:
                        raise self._error_at(event, "a second YAML document; keep one to a file")
                    found = found if value is None else value
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._syntax_error(line, str(error.problem)) from None
        except yaml.reader.ReaderError as error:
            line = self._line_of(max(0, self.text.find(chr(error.character))))
            raise self._syntax_error(line, str(error).splitlines()[0]) from None
        return found

    def _syntax_error(self, line: int, problem: str) -> InputError:
        text = "".join(self.text.split("\n")[line - 1 : line])
        hint = next((f"; {advice}" for sign, advice in _HINTS.items() if sign in text), "")
        first = _FIRST_LINE.search(self.text)
        # YAML reads on past a title, and fails at the first key after it.
        if not hint and first and re.fullmatch(r"//.*|\w[^:]*", first[1]):
            line, problem = self._line_of(first.start()), "this line is no key and value"
            hint = "; start a title or a comment with #"
        return InputError(f"{self.name}:{line}: not valid YAML: {problem}{hint}")

    def _line_of(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def _value(self, event: Any, location: Location) -> Any:
        self._lines.setdefault(location, event.start_mark.line + 1)
        before = self._values
        value: Any
        if len(location) > MAX_DEPTH:
            raise self._error_at(event, f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error_at(event, f"*{event.anchor} has no anchor before it")
            value, size = self._anchors[event.anchor]
            self._values += size - 1
        elif isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULLS
            value = None if is_null else event.value.strip()
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*location, n)) for n, item in enumerate(self._children())]
        else:
            value = self._mapping(location)
        self._values += 2 if isinstance(event, yaml.CollectionStartEvent) else 1
        if self._values > _MANY_VALUES and max(self._values, self._written_values) > MAX_VALUES:
            raise InputError(
                f"{self.name}: more than {MAX_VALUES:,} keys and values, aliases included"
            )
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    @cached_property
    def _written_values(self) -> int:
        """Counts the values in the text. libyaml does so in a tenth of the time of reading."""
        loader = _LOADER(self.text)
        # Four of them open and close the stream and the document.
        return int(loader.raw_parse()) - 4 if hasattr(loader, "raw_parse") else 0

    def _mapping(self, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        key, last = "", None
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error_at(event, "a key must be a plain word")
            following: Any = next(self._events)
            self._values += 1
            if event.value[:1].isdigit() and key in own and _splits(last, event, following):
                own[key], last = f"{own[key]},{event.value}", event
                continue
            key = event.value.strip()
            if self._fold_keys:
                key = keyword(key)
            if key in own:
                first = self._lines[(*location, key)]
                raise self._error_at(
                    event, f"{key} is given twice (first on line {first}); keep one"
                )
            self._lines[(*location, key)] = event.start_mark.line + 1  # type: ignore[union-attr]
            value, last = self._value(following, (*location, key)), following
            if key != "<<":
                own[key] = value
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._error_at(event, "<< merges mappings only")
                merged |= source
        return merged | own

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _error_at(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.name}:{event.start_mark.line + 1}: {message}")
