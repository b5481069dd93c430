"""Enums, whose values are plain integers. Stands in for `google.protobuf.internal.enum_type_wrapper`."""

from __future__ import annotations

from tfproto_rs._native import messages as native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import UnionType

    from tfproto_rs.descriptor import EnumDescriptor

__all__ = ["EnumTypeWrapper"]


class EnumTypeWrapper:
    """One enum. Its values are attributes too, as in `DataType.DT_FLOAT`."""

    ValueType = int

    def __init__(self, full_name: str) -> None:
        self._full_name = full_name
        self._numbers = dict(native.enum_values(full_name))
        self._names = {number: name for name, number in reversed(self._numbers.items())}
        vars(self).update(self._numbers)

    @property
    def DESCRIPTOR(self) -> EnumDescriptor:
        from tfproto_rs import descriptor_pool

        return descriptor_pool.Default().FindEnumTypeByName(self._full_name)

    def Name(self, number: int) -> str:
        """The first name declared for `number`."""
        if number in self._names:
            return self._names[number]
        if not isinstance(number, int):
            raise TypeError(f"a value of {self._full_name} is an int, not {type(number).__name__}")
        raise ValueError(f"{self._full_name} has no value with the number {number}")

    def Value(self, name: str) -> int:
        if name not in self._numbers:
            raise ValueError(f"{self._full_name} has no value named {name!r}")
        return self._numbers[name]

    def keys(self) -> list[str]:
        return list(self._numbers)

    def values(self) -> list[int]:
        return list(self._numbers.values())

    def items(self) -> list[tuple[str, int]]:
        return list(self._numbers.items())

    def __or__(self, other: type | None) -> UnionType:
        """Lets `DataType | None` stand in an annotation."""
        return type(self) | other  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<enum {self._full_name}>"


_wrappers: dict[str, EnumTypeWrapper] = {}


def wrapper_named(full_name: str) -> EnumTypeWrapper:
    return _wrappers.get(full_name) or _wrappers.setdefault(full_name, EnumTypeWrapper(full_name))
