"""The extra methods of `Any`, `Timestamp`, `Duration`, `Struct` and `ListValue`.

These classes have no instances. Their methods are copied to the generated classes of the same names.
"""

from __future__ import annotations

import datetime
import math
import time
import typing
from collections import abc

from tfproto_rs._native import json as native_json
from tfproto_rs.message import Message

_NANOS = 10**9
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_TIMESTAMP_SECONDS = range(-62_135_596_800, 253_402_300_800)  # the years 1 to 9999


class Any(Message):
    type_url: str
    value: bytes

    def Pack(
        self,
        msg: typing.Any,
        type_url_prefix: str = "type.googleapis.com/",
        deterministic: bool | None = None,
    ) -> None:
        self.type_url = f"{type_url_prefix.removesuffix('/')}/{msg.DESCRIPTOR.full_name}"
        self.value = msg.SerializeToString(deterministic=deterministic)

    def Unpack(self, msg: typing.Any) -> bool:
        """Fill `msg`, if that is the type packed here."""
        matches = self.Is(msg.DESCRIPTOR)
        if matches:
            msg.ParseFromString(self.value)
        return matches

    def TypeName(self) -> str:
        return self.type_url.rpartition("/")[2]

    def Is(self, descriptor: typing.Any) -> bool:
        return self.type_url.endswith(f"/{descriptor.full_name}")


class _Time(Message):
    seconds: int
    nanos: int

    def _store(self, nanoseconds: int) -> None:
        raise NotImplementedError

    def _count(self, unit: int) -> int:
        """Whole units of that many nanoseconds. What is left of `nanos` is cut towards zero."""
        return self.seconds * (_NANOS // unit) + int(self.nanos / unit)

    def _store_count(self, count: float, unit: int) -> None:
        if not math.isfinite(count):
            raise ValueError(f"a time must be finite, not {count}")
        seconds, rest = divmod(count, _NANOS // unit)
        self._store(int(seconds) * _NANOS + round(rest * unit))

    def ToJsonString(self) -> str:
        return native_json.time_to_string(self)

    def FromJsonString(self, value: str) -> None:
        if not isinstance(value, str):
            raise ValueError(f"the JSON form of a {type(self).__name__} is a string, not {value!r}")
        native_json.time_from_string(value, self)

    def ToNanoseconds(self) -> int:
        return self._count(1)

    def ToMicroseconds(self) -> int:
        return self._count(10**3)

    def ToMilliseconds(self) -> int:
        return self._count(10**6)

    def ToSeconds(self) -> int:
        return self._count(_NANOS)

    def FromNanoseconds(self, nanos: float) -> None:
        self._store_count(nanos, 1)

    def FromMicroseconds(self, micros: float) -> None:
        self._store_count(micros, 10**3)

    def FromMilliseconds(self, millis: float) -> None:
        self._store_count(millis, 10**6)

    def FromSeconds(self, seconds: float) -> None:
        self._store_count(seconds, _NANOS)

    def _native(self) -> typing.Any:
        raise NotImplementedError

    def __add__(self, other: typing.Any) -> typing.Any:
        return self._native() + (other._native() if hasattr(other, "_native") else other)

    def __radd__(self, other: typing.Any) -> typing.Any:
        return other + self._native()

    def __sub__(self, other: typing.Any) -> typing.Any:
        return self._native() - (other._native() if hasattr(other, "_native") else other)

    def __rsub__(self, other: typing.Any) -> typing.Any:
        return other - self._native()


def _check_timestamp(seconds: int, nanos: int) -> None:
    if seconds not in _TIMESTAMP_SECONDS or not 0 <= nanos < _NANOS:
        raise ValueError(f"{seconds} seconds and {nanos} nanoseconds are not a valid Timestamp")


class Timestamp(_Time):
    def _store(self, nanoseconds: int) -> None:
        _check_timestamp(*divmod(nanoseconds, _NANOS))
        self.seconds, self.nanos = divmod(nanoseconds, _NANOS)

    def _count(self, unit: int) -> int:
        _check_timestamp(self.seconds, self.nanos)
        return _Time._count(self, unit)

    def GetCurrentTime(self) -> None:
        self.FromMicroseconds(time.time_ns() // 1000)

    def ToDatetime(self, tzinfo: datetime.tzinfo | None = None) -> datetime.datetime:
        """With no `tzinfo`, a naive datetime in UTC."""
        moment = _EPOCH + self.ToMicroseconds() * _MICROSECOND
        return moment.replace(tzinfo=None) if tzinfo is None else moment.astimezone(tzinfo)

    def FromDatetime(self, dt: datetime.datetime) -> None:
        """A naive datetime counts as UTC."""
        if not isinstance(dt, datetime.datetime):
            raise TypeError(f"a Timestamp takes a datetime, not {type(dt).__name__}")
        aware = dt if dt.utcoffset() is not None else dt.replace(tzinfo=datetime.UTC)
        self.FromMicroseconds((aware - _EPOCH) // _MICROSECOND)

    _native = ToDatetime
    _assign = FromDatetime


class Duration(_Time):
    def _store(self, nanoseconds: int) -> None:
        sign = -1 if nanoseconds < 0 else 1
        self.seconds, self.nanos = (sign * part for part in divmod(abs(nanoseconds), _NANOS))

    def _count(self, unit: int) -> int:
        return self.seconds if unit == _NANOS else _Time._count(self, unit)

    def ToTimedelta(self) -> datetime.timedelta:
        return self.ToMicroseconds() * _MICROSECOND

    def FromTimedelta(self, td: datetime.timedelta) -> None:
        if not isinstance(td, datetime.timedelta):
            raise TypeError(f"a Duration takes a timedelta, not {type(td).__name__}")
        self.FromMicroseconds(td // _MICROSECOND)

    _native = ToTimedelta
    _assign = FromTimedelta


def _read(value: typing.Any) -> typing.Any:
    """The Python value of a `Value`."""
    kind = value.WhichOneof("kind")
    if kind is None:
        raise ValueError("the Value is not set")
    return None if kind == "null_value" else getattr(value, kind)


def _write(value: typing.Any, content: object) -> None:
    if content is None:
        value.null_value = 0
    elif isinstance(content, bool):
        value.bool_value = content
    elif isinstance(content, str):
        value.string_value = content
    elif isinstance(content, int | float):
        value.number_value = content
    elif isinstance(content, abc.MutableMapping):
        value.struct_value = content
    elif isinstance(content, tuple | abc.MutableSequence) and not isinstance(content, bytearray):
        value.list_value = content
    else:
        raise ValueError(f"a Value cannot hold {type(content).__name__}")


class _Collection(Message):
    def __ne__(self, other: object) -> bool:
        return not self == other


class Struct(_Collection):
    """Works as a dict of JSON values."""

    fields: typing.Any

    def _assign(self, items: abc.Mapping[str, object]) -> None:
        if items is not self:  # type: ignore[comparison-overlap]
            self.Clear()
            self.update(items)

    def __getitem__(self, key: str) -> typing.Any:
        return _read(self.fields[key])

    def __setitem__(self, key: str, value: object) -> None:
        _write(self.fields[key], value)

    def __delitem__(self, key: str) -> None:
        del self.fields[key]

    def __len__(self) -> int:
        return len(self.fields)

    def __iter__(self) -> abc.Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: object, /) -> bool:
        return key in self.fields

    def __eq__(self, other: object) -> bool:
        return dict(self.items()) == other if isinstance(other, dict) else Message.__eq__(self, other)

    def keys(self) -> abc.KeysView[str]:
        return abc.KeysView(self.fields)

    def values(self) -> list[typing.Any]:
        return [self[key] for key in self]

    def items(self) -> list[tuple[str, typing.Any]]:
        return [(key, self[key]) for key in self]

    def update(self, dictionary: abc.Mapping[str, object]) -> None:
        for key, value in list(dictionary.items()):
            self[key] = value

    def get_or_create_list(self, key: str) -> ListValue:
        values: ListValue = self.fields[key].list_value
        values.SetInParent()
        return values

    def get_or_create_struct(self, key: str) -> Struct:
        struct: Struct = self.fields[key].struct_value
        struct.SetInParent()
        return struct


class ListValue(_Collection):
    """Works as a list of JSON values."""

    values: typing.Any

    def _assign(self, elements: abc.Iterable[object]) -> None:
        elements = list(elements)
        self.Clear()
        self.extend(elements)

    def __getitem__(self, index: int) -> typing.Any:
        return _read(self.values[index])

    def __setitem__(self, index: int, value: object) -> None:
        _write(self.values[index], value)

    def __delitem__(self, index: int | slice) -> None:
        del self.values[index]

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> abc.Iterator[typing.Any]:
        return map(_read, self.values)

    def __contains__(self, value: object, /) -> bool:
        return value in iter(self)

    def __eq__(self, other: object) -> bool:
        return list(self) == other if isinstance(other, list) else Message.__eq__(self, other)

    def items(self) -> abc.Iterator[typing.Any]:
        return iter(self)

    def append(self, value: object) -> None:
        _write(self.values.add(), value)

    def extend(self, elem_seq: abc.Iterable[object]) -> None:
        for value in list(elem_seq):
            self.append(value)

    def add_struct(self) -> Struct:
        self.append({})
        return typing.cast(Struct, self[-1])

    def add_list(self) -> ListValue:
        self.append([])
        return typing.cast(ListValue, self[-1])


def add_methods(cls: type[Message]) -> None:
    """Complete a new class of the package `google.protobuf`."""
    model = {model.__name__: model for model in (Any, Timestamp, Duration, Struct, ListValue)}.get(
        cls.__name__
    )
    if model is None:
        return
    for base in reversed(model.__mro__[: model.__mro__.index(Message)]):
        for name, method in vars(base).items():
            if callable(method):
                setattr(cls, name, method)
    if issubclass(model, _Collection):
        (abc.MutableMapping if model is Struct else abc.MutableSequence).register(cls)
