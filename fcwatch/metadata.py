"""Takes one piece of metadata out of an ONNX file, without loading the file.

onnxruntime gives metadata only once it has built a whole session, and importing `onnx` would cost a
gateway more memory than a hundred units do. The file is a protobuf message: a row of numbered fields.
"""

from collections.abc import Iterator

_METADATA, _KEY, _VALUE = 14, 1, 2  # field numbers, from onnx.proto
_NUMBER, _BYTES = 0, 2  # the only wire types at these levels
_MOST_FIELDS = 10_000


def split_off(content: bytes, key: str) -> tuple[bytes, bytes | None]:
    """The file without that entry, and the entry's value. Raises ValueError if it is no such message."""
    for number, start, body, end in _fields(content, 0, len(content)):
        if number == _METADATA:
            entry = {part: content[first:last] for part, _, first, last in _fields(content, body, end)}
            if entry.get(_KEY) == key.encode():
                return content[:start] + content[end:], entry.get(_VALUE, b"")
    return content, None


def _fields(content: bytes, start: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where it starts, where its value starts and where it ends."""
    for _ in range(_MOST_FIELDS):
        if start == stop:
            return
        tag, body = _varint(content, start)
        value, end = _varint(content, body)
        number, kind = divmod(tag, 8)
        if kind == _BYTES:
            body, end = end, end + value
        if kind not in (_NUMBER, _BYTES) or end > stop:
            break
        yield number, start, body, end
        start = end
    raise ValueError("not an ONNX file")


def _varint(content: bytes, start: int) -> tuple[int, int]:
    """Seven bits a byte, the lowest first; and where the number ends."""
    value = 0
    for index, byte in enumerate(content[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("not an ONNX file")
