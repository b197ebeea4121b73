"""Reads protobuf's wire format. A field's bytes are not touched until they are asked for, so a weight costs nothing."""

from __future__ import annotations

from mmap import mmap

Buffer = bytes | mmap
Field = tuple[int, int, int]  # its tag, and then its start and end. A varint has its value in place of its start

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


class Malformed(ValueError):
    pass


def tag(number: int, wire_type: int = BYTES) -> int:
    return number << 3 | wire_type


def fields(data: Buffer, at: int, end: int) -> list[Field]:
    """The fields of the message in `data[at:end]`. Most tags and lengths take one byte, which is read inline."""
    found = []
    try:
        while at < end:
            key = data[at]
            at += 1
            if key > 127:
                key, at = _varint(data, at - 1)
            elif key < 8:
                raise Malformed("a field has the number 0")
            wire_type = key & 7
            if wire_type in (BYTES, VARINT):
                value = data[at]
                at += 1
                if value > 127:
                    value, at = _varint(data, at - 1)
                if wire_type:
                    value, at = at, at + value
            elif wire_type in (FIXED32, FIXED64):
                value, at = at, at + (4 if wire_type == FIXED32 else 8)
            else:
                raise Malformed("a field has an unknown wire type")
            found.append((key, value, at))
    except IndexError:
        raise Malformed("a field is cut short") from None
    if at > end:
        raise Malformed("a field is cut short")
    return found


def signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


def integers(data: Buffer, message: list[Field], number: int) -> list[int]:
    """A repeated int64, whether it is packed or not."""
    values, single, packed = [], tag(number, VARINT), tag(number)
    for key, at, end in message:
        if key == single:
            values.append(signed(at))
        elif key == packed:
            while at < end:
                value, at = _varint(data, at)
                values.append(signed(value))
            if at > end:
                raise Malformed("a number is cut short")
    return values


def _varint(data: Buffer, at: int) -> tuple[int, int]:
    """The value, and the position after it."""
    value = shift = 0
    for byte in data[at : at + 10]:
        value |= (byte & 127) << shift
        if byte < 128:
            return value & 0xFFFF_FFFF_FFFF_FFFF, at + shift // 7 + 1
        shift += 7
    raise Malformed("a number is cut short, or too long")
