"""Reads a YAML file that a user wrote into a msgspec struct, and names the line of each mistake.

YAML's own typing is never used. Each value is read as the type that its field asks for, so a unit called
`no` or `007` keeps its name, and `1e3` is a number.
"""

import math
import types
import typing
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from fcwatch.errors import InputError
from fcwatch.spelling import suggestion

MAX_BYTES = 8 * 2**20
MAX_VALUES = 1_000_000  # with aliases expanded
MAX_DEPTH = 32

T = TypeVar("T")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class YamlFile:
    path: Path
    root: MappingNode

    @classmethod
    def read(cls, path: Path, newest_format: int) -> "YamlFile":
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: over {MAX_BYTES >> 20} MiB, too large for a settings file")
        if not content.strip():  # as a failed save leaves it: not a wish for the defaults
            raise InputError(f"{path}: the file is empty; save it again, with at least `format: 1`")
        try:
            _check_size(path, content)
            root = yaml.compose(content, _Loader)
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(path, content, error) from None
        except yaml.YAMLError:
            raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
        if root is None or root.tag == _NULL:
            root = MappingNode("", [], yaml.Mark("", 0, 0, 0, None, 0))
        if not isinstance(root, MappingNode):
            raise InputError(f"{path}: expected settings, one `key: value` a line")
        document = cls(path, root)
        version = document.get("format", int)
        if version is not None and not 1 <= version <= newest_format:
            mend = "upgrade fcwatch" if version > newest_format else f"write {newest_format}"
            raise document.error(("format",), f"this release cannot read format {version}; {mend}")
        return document

    def convert(self, kind: type[T]) -> T:
        return typing.cast(T, self._value(self.root, kind, ()))

    def get(self, key: str, kind: Any) -> Any:
        """One top-level setting, or None."""
        entry = self._entries(self.root).get(key)
        return entry and self._value(entry[1], kind | None, (key,))

    def error(self, keys: tuple[str | int, ...], message: str) -> InputError:
        """An error at the setting that `keys` lead to, or as near to it as the file goes."""
        place: Node = self.root
        node: Node = self.root
        for key in keys:
            if isinstance(node, MappingNode) and key in (entries := self._entries(node)):
                place, node = entries[str(key)]
            elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                place = node = node.value[key]
            else:
                break
        return self._error(place, keys, message)

    def over(self, base: "YamlFile") -> "YamlFile":
        """This file laid over `base`: mappings are merged, `null` removes a key, other values replace."""
        return YamlFile(self.path, self._merged(base.root, self.root))

    def _merged(self, base: MappingNode, own: MappingNode) -> MappingNode:
        entries = self._entries(base)
        for name, (key, value) in self._entries(own).items():
            below = entries[name][1] if name in entries else None
            if below is not None and value.tag == _NULL:
                if value.value:  # a key left blank changes nothing
                    del entries[name]
            elif isinstance(below, MappingNode) and isinstance(value, MappingNode):
                entries[name] = key, self._merged(below, value)
            else:
                entries[name] = key, value
        return MappingNode(own.tag, list(entries.values()), own.start_mark)

    def _error(self, node: Node, keys: tuple[str | int, ...], message: str) -> InputError:
        line = "" if node is self.root else f", line {node.start_mark.line + 1}"
        setting = ".".join(key for key in keys if isinstance(key, str))
        return InputError(f"{self.path}{line}: {setting}{': ' if setting else ''}{message}")

    def _entries(self, node: MappingNode) -> dict[str, tuple[Node, Node]]:
        shared: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, (), "a key must be plain text; put it in quotes")
            if key.tag == _MERGE:
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(other, MappingNode):
                        raise self._error(key, (), "`<<` takes the alias of a mapping")
                    shared = self._entries(other) | shared
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(key, (), f"{key.value!r} is already set on line {first}; keep one")
            else:
                own[key.value] = key, value
        return shared | own

    def _value(self, node: Node, kind: Any, keys: tuple[str | int, ...]) -> Any:
        bare = get_args(kind)[0] if get_origin(kind) is Annotated else kind
        if get_origin(bare) in (Union, types.UnionType):
            if node.tag == _NULL and types.NoneType in get_args(bare):
                return None
            return self._one_of(node, [one for one in get_args(bare) if one is not types.NoneType], keys)
        shape = _shape(bare)
        if node.tag == _NULL and shape is not ScalarNode:
            node = shape("", [], node.start_mark)
        if not isinstance(node, shape):
            wanted = {
                MappingNode: "`key: value` settings (with a space after each colon)",
                SequenceNode: "a list, such as [a, b]",
                ScalarNode: "a single value (put text with brackets or colons in quotes)",
            }
            raise self._error(node, keys, f"expected {wanted[shape]}")
        try:
            if isinstance(node, MappingNode):
                value = self._mapping(node, bare, keys)
            elif isinstance(node, SequenceNode):
                value = self._sequence(node, bare, keys)
            else:
                value = _scalar(node, bare)
            return value if bare is kind else msgspec.convert(value, kind)
        except (ValueError, msgspec.ValidationError) as error:  # also those of a struct's __post_init__
            message = str(error).replace("Expected", "expected").replace("`float`", "a number")
            raise self._error(node, keys, message.replace("`int`", "a whole number")) from None

    def _one_of(self, node: Node, kinds: list[Any], keys: tuple[str | int, ...]) -> Any:
        fitting = [kind for kind in kinds if isinstance(node, _shape(kind))] or kinds
        fitting.sort(key=lambda kind: kind is str)  # anything can be read as text, so text comes last
        for kind in fitting[:-1]:
            try:
                return self._value(node, kind, keys)
            except InputError:
                continue
        return self._value(node, fitting[-1], keys)

    def _sequence(self, node: SequenceNode, kind: Any, keys: tuple[str | int, ...]) -> Any:
        container, kinds = get_origin(kind), get_args(kind)
        if container is not tuple or kinds[-1] is ...:
            kinds = kinds[:1] * len(node.value)
        if len(kinds) != len(node.value):
            raise ValueError(f"expected {len(kinds)} values, found {len(node.value)}")
        return container(self._value(item, kinds[i], (*keys, i)) for i, item in enumerate(node.value))

    def _mapping(self, node: MappingNode, kind: Any, keys: tuple[str | int, ...]) -> Any:
        entries = self._entries(node)
        if get_origin(kind) is dict:
            key_kind, value_kind = get_args(kind)
            return {
                self._value(key, key_kind, keys): self._value(value, value_kind, (*keys, name))
                for name, (key, value) in entries.items()
            }
        fields = _fields(kind)
        for name, (key, _) in entries.items():
            if name not in fields:
                if ":" in name:  # what follows is a value, and may be a password
                    raise self._error(key, keys, f"put a space after the colon of {name.partition(':')[0]!r}")
                mend = suggestion(name, fields) or f"; the keys here are {', '.join(fields)}"
                raise self._error(key, keys, f"unknown key {name!r}{mend}")
        for name, field in fields.items():
            if field.required and name not in entries:
                raise self._error(node, keys, f"{name!r} is missing; add it")
        return kind(
            **{
                fields[name].name: self._value(value, fields[name].type, (*keys, name))
                for name, (_, value) in entries.items()
            }
        )


_FIELDS: dict[type, dict[str, msgspec.structs.FieldInfo]] = {}


def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    if kind not in _FIELDS:
        _FIELDS[kind] = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    return _FIELDS[kind]


def _shape(kind: Any) -> Any:
    origin = get_origin(kind)
    if origin is Annotated:
        return _shape(get_args(kind)[0])
    if origin in (list, tuple, set, frozenset):
        return SequenceNode
    is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    return MappingNode if origin is dict or is_struct else ScalarNode


def _scalar(node: Node, kind: Any) -> Any:
    text = unicodedata.normalize("NFC", node.value).replace("\xa0", " ")
    if node.tag == _NULL and not text:
        raise ValueError("the value is missing (text that starts with # needs quotes)")
    if "\0" in text:
        raise ValueError("the value holds a NUL character; in double quotes, write a backslash twice")
    if kind in (str, Path):
        return text if kind is str else Path(node.value)
    if get_origin(kind) is Literal:
        choices = {str(choice): choice for choice in get_args(kind)}
        if text not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}{suggestion(text, choices)}")
        return choices[text]
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"expected true or false, found {text!r}")
        return _BOOLEANS[text.lower()]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        wanted = "a whole number" if kind is int else "a number such as 0.5, with no unit"
        raise ValueError(f"expected {wanted}, found {text!r}")
    return kind(number)


def _check_size(path: Path, content: bytes) -> None:
    """Refuse deep nesting and aliases that expand without bound, before anything is built."""
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    count = 0.0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = math.inf  # an alias inside its own anchor has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += 1
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            line = event.start_mark.line if event.start_mark else 0
            raise InputError(
                f"{path}, line {line + 1}: past the limit of {MAX_VALUES:,} values "
                f"(with aliases expanded) or {MAX_DEPTH} levels; simplify the file"
            )


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> InputError:
    line = error.problem_mark.line if error.problem_mark else 0
    for blank, name in ((b"\t", "tab"), ("\xa0".encode(), "no-break space")):
        if blank in b"".join(content.splitlines()[max(line - 1, 0) : line + 1]):
            return InputError(f"{path}, line {line + 1}: YAML does not allow a {name} here; use plain spaces")
    cause = ", ".join(filter(None, [error.context, error.problem]))
    return InputError(
        f"{path}, line {line + 1}: not valid YAML ({cause}); check the indentation, "
        "and put text that holds any of : # % , [ ] { } in quotes"
    )
