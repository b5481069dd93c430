"""Look-ups in the schema, which is fixed. Stands in for `google.protobuf.descriptor_pool`.

Every method raises KeyError for a name that the schema does not have.
"""

from collections.abc import Mapping
from typing import TypeVar

from tfproto_rs._native import messages as native
from tfproto_rs.descriptor import (
    Descriptor,
    EnumDescriptor,
    FieldDescriptor,
    FileDescriptor,
    MethodDescriptor,
    OneofDescriptor,
    ServiceDescriptor,
    file_named,
)

__all__ = ["Default", "DescriptorPool"]

_T = TypeVar("_T")


def _split(full_name: str) -> tuple[str, str]:
    scope, _, name = full_name.removeprefix(".").rpartition(".")
    return scope, name


def _pick(members: Mapping[str, _T], what: str, full_name: str) -> _T:
    name = _split(full_name)[1]
    if name not in members:
        raise KeyError(f"no {what} is named {full_name}")
    return members[name]


class DescriptorPool:
    def _home(self, full_name: str) -> Descriptor | FileDescriptor:
        """The message or file that directly holds a message or an enum."""
        file = file_named(native.file_of(full_name.removeprefix(".")))
        scope = _split(full_name)[0]
        return file if scope == file.package else self.FindMessageTypeByName(scope)

    def FindFileByName(self, file_name: str) -> FileDescriptor:
        return file_named(file_name)

    def FindFileContainingSymbol(self, symbol: str) -> FileDescriptor:
        for find in (self.FindMessageTypeByName, self.FindEnumTypeByName, self.FindFieldByName):
            try:
                return find(symbol).file
            except KeyError:
                continue
        return self.FindServiceByName(symbol).file

    def FindMessageTypeByName(self, full_name: str) -> Descriptor:
        home = self._home(full_name)
        members = home.nested_types_by_name if isinstance(home, Descriptor) else home.message_types_by_name
        return _pick(members, "message type", full_name)

    def FindEnumTypeByName(self, full_name: str) -> EnumDescriptor:
        return _pick(self._home(full_name).enum_types_by_name, "enum", full_name)

    def FindFieldByName(self, full_name: str) -> FieldDescriptor:
        return _pick(self.FindMessageTypeByName(_split(full_name)[0]).fields_by_name, "field", full_name)

    def FindOneofByName(self, full_name: str) -> OneofDescriptor:
        return _pick(self.FindMessageTypeByName(_split(full_name)[0]).oneofs_by_name, "oneof", full_name)

    def FindServiceByName(self, full_name: str) -> ServiceDescriptor:
        files = [
            file for file in map(file_named, native.file_names()) if file.package == _split(full_name)[0]
        ]
        services = {name: service for file in files for name, service in file.services_by_name.items()}
        return _pick(services, "service", full_name)

    def FindMethodByName(self, full_name: str) -> MethodDescriptor:
        return _pick(self.FindServiceByName(_split(full_name)[0]).methods_by_name, "method", full_name)


_DEFAULT = DescriptorPool()


def Default() -> DescriptorPool:
    return _DEFAULT


def require_default(pool: object) -> None:
    """Refuse a `descriptor_pool` option that would be ignored."""
    if pool is not None and not isinstance(pool, DescriptorPool):
        raise NotImplementedError("descriptor_pool can only be None or tfproto_rs.descriptor_pool.Default()")
