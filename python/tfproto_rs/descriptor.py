"""What programs read about the schema. Stands in for `google.protobuf.descriptor`.

Each descriptor reads its part of the file's serialized `FileDescriptorProto`, by that format's field numbers.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from tfproto_rs._native import messages as native

if TYPE_CHECKING:
    from tfproto_rs.descriptor_pool import DescriptorPool
    from tfproto_rs.message import Message

_D = TypeVar("_D", bound="_Member")


def _by_name(members: list[_D]) -> dict[str, _D]:
    return {member.name: member for member in members}


def _pool() -> DescriptorPool:
    from tfproto_rs import descriptor_pool

    return descriptor_pool.Default()


class _Described:
    _OPTIONS_NUMBER: ClassVar[int]
    # Each option's number and default.
    _OPTIONS: ClassVar[dict[str, tuple[int, bool | str]]] = {}

    def __init__(self, serialized: bytes) -> None:
        self._serialized = serialized
        self._parts: defaultdict[int, list[Any]] = defaultdict(list)
        for number, value in native.split_fields(serialized):
            self._parts[number].append(value)
        self.name = self._text(1)
        self.full_name = self.name
        self.has_options = bool(self._parts[self._OPTIONS_NUMBER])

    def _text(self, number: int) -> str:
        return b"".join(self._parts[number]).decode()

    def _number(self, number: int) -> int:
        return sum(self._parts[number])

    def _members(self, number: int, kind: type[_D]) -> list[_D]:
        return [kind(serialized, self, index) for index, serialized in enumerate(self._parts[number])]

    def GetOptions(self) -> SimpleNamespace:
        """The commonly read options, such as `map_entry`, `packed` and `deprecated`, as attributes."""
        given = dict(native.split_fields(b"".join(self._parts[self._OPTIONS_NUMBER])))
        options = {name: given.get(number, default) for name, (number, default) in self._OPTIONS.items()}
        return SimpleNamespace(
            **{
                name: value.decode() if isinstance(value, bytes) else value if value == "" else bool(value)
                for name, value in options.items()
            }
        )

    def CopyToProto(self, proto: Any) -> None:
        """Fill the matching message of google.protobuf's `descriptor_pb2`."""
        proto.ParseFromString(self._serialized)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.full_name}>"


class FileDescriptor(_Described):
    _OPTIONS_NUMBER = 8
    _OPTIONS: ClassVar = {
        "java_package": (1, ""),
        "java_outer_classname": (8, ""),
        "java_multiple_files": (10, False),
        "go_package": (11, ""),
        "deprecated": (23, False),
    }

    def __init__(self, serialized: bytes) -> None:
        super().__init__(serialized)
        self.serialized_pb = serialized
        self.package = self._text(2)
        self._is_proto3 = self._text(12) == "proto3"
        self.message_types_by_name = _by_name(self._members(4, Descriptor))
        self.enum_types_by_name = _by_name(self._members(5, EnumDescriptor))
        self.services_by_name = _by_name(self._members(6, ServiceDescriptor))
        self.extensions_by_name: dict[str, FieldDescriptor] = {}

    @property
    def pool(self) -> DescriptorPool:
        return _pool()

    @cached_property
    def dependencies(self) -> list[FileDescriptor]:
        return [file_named(name.decode()) for name in self._parts[3]]

    @property
    def public_dependencies(self) -> list[FileDescriptor]:
        return [self.dependencies[index] for index in self._parts[10]]


class _Member(_Described):
    file: FileDescriptor

    def __init__(self, serialized: bytes, parent: Any, index: int) -> None:
        super().__init__(serialized)
        in_file = isinstance(parent, FileDescriptor)
        self.index = index
        self.file = parent if in_file else parent.file
        self.full_name = f"{parent.package if in_file else parent.full_name}.{self.name}".lstrip(".")


class Descriptor(_Member):
    """A message type."""

    _OPTIONS_NUMBER = 7
    _OPTIONS: ClassVar = {
        "message_set_wire_format": (1, False),
        "deprecated": (3, False),
        "map_entry": (7, False),
    }

    def __init__(self, serialized: bytes, parent: Descriptor | FileDescriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.containing_type = parent if isinstance(parent, Descriptor) else None
        self.oneofs = self._members(8, OneofDescriptor)
        self.fields = self._members(2, FieldDescriptor)
        self.nested_types = self._members(3, Descriptor)
        self.enum_types = self._members(4, EnumDescriptor)
        self.oneofs_by_name = _by_name(self.oneofs)
        self.fields_by_name = _by_name(self.fields)
        self.fields_by_number = {field.number: field for field in self.fields}
        self.nested_types_by_name = _by_name(self.nested_types)
        self.enum_types_by_name = _by_name(self.enum_types)
        self.enum_values_by_name = _by_name([value for enum in self.enum_types for value in enum.values])
        self.is_extendable = bool(self._parts[5])
        self.extensions: list[FieldDescriptor] = []
        self.extensions_by_name: dict[str, FieldDescriptor] = {}

    @property
    def fields_by_camelcase_name(self) -> dict[str, FieldDescriptor]:
        return {field.camelcase_name: field for field in self.fields}

    @property
    def _concrete_class(self) -> type[Message]:
        return native.message_class(self.full_name)

    def EnumValueName(self, enum: str, number: int) -> str:
        return self.enum_types_by_name[enum].values_by_number[number].name


class FieldDescriptor(_Member):
    TYPE_DOUBLE, TYPE_FLOAT, TYPE_INT64, TYPE_UINT64, TYPE_INT32, TYPE_FIXED64 = 1, 2, 3, 4, 5, 6
    TYPE_FIXED32, TYPE_BOOL, TYPE_STRING, TYPE_GROUP, TYPE_MESSAGE, TYPE_BYTES = 7, 8, 9, 10, 11, 12
    TYPE_UINT32, TYPE_ENUM, TYPE_SFIXED32, TYPE_SFIXED64, TYPE_SINT32, TYPE_SINT64 = 13, 14, 15, 16, 17, 18
    CPPTYPE_INT32, CPPTYPE_INT64, CPPTYPE_UINT32, CPPTYPE_UINT64, CPPTYPE_DOUBLE = 1, 2, 3, 4, 5
    CPPTYPE_FLOAT, CPPTYPE_BOOL, CPPTYPE_ENUM, CPPTYPE_STRING, CPPTYPE_MESSAGE = 6, 7, 8, 9, 10
    CPPTYPE_BYTES = CPPTYPE_STRING
    LABEL_OPTIONAL, LABEL_REQUIRED, LABEL_REPEATED = 1, 2, 3

    _CPPTYPE_BY_TYPE = (0, 5, 6, 2, 4, 1, 4, 3, 7, 9, 10, 10, 9, 3, 8, 1, 2, 1, 2)
    _OPTIONS_NUMBER = 8
    _OPTIONS: ClassVar = {"packed": (2, False), "deprecated": (3, False), "lazy": (5, False)}

    is_extension = False
    extension_scope = None

    def __init__(self, serialized: bytes, parent: Descriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.containing_type = parent
        self.number, self.label, self.type = self._number(3), self._number(4), self._number(5)
        self.cpp_type = self._CPPTYPE_BY_TYPE[self.type]
        self.is_repeated = self.label == self.LABEL_REPEATED
        self.is_required = self.label == self.LABEL_REQUIRED
        self.has_default_value = bool(self._parts[7])
        self.containing_oneof = parent.oneofs[self._number(9)] if self._parts[9] else None
        explicit = not self.file._is_proto3 or self.type == self.TYPE_MESSAGE or bool(self.containing_oneof)
        self.has_presence = explicit and not self.is_repeated

    @cached_property
    def json_name(self) -> str:
        first, *rest = self.name.split("_")
        return self._text(10) or first + "".join(word[:1].upper() + word[1:] for word in rest)

    @property
    def camelcase_name(self) -> str:
        return self.json_name[:1].lower() + self.json_name[1:]

    @cached_property
    def message_type(self) -> Descriptor | Any:
        """None unless the field is of a message type."""
        return _pool().FindMessageTypeByName(self._text(6)) if self.type == self.TYPE_MESSAGE else None

    @cached_property
    def enum_type(self) -> EnumDescriptor | Any:
        """None unless the field is of an enum type."""
        return _pool().FindEnumTypeByName(self._text(6)) if self.type == self.TYPE_ENUM else None

    @property
    def is_packed(self) -> bool:
        packed = dict(native.split_fields(b"".join(self._parts[8]))).get(2, self.file._is_proto3)
        return bool(packed) and self.is_repeated and self.cpp_type < self.CPPTYPE_STRING

    @property
    def default_value(self) -> Any:
        if self.is_repeated:
            return []
        return None if self.message_type else getattr(self.containing_type._concrete_class(), self.name)


class OneofDescriptor(_Member):
    _OPTIONS_NUMBER = 2

    def __init__(self, serialized: bytes, parent: Descriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.containing_type = parent

    @cached_property
    def fields(self) -> list[FieldDescriptor]:
        return [field for field in self.containing_type.fields if field.containing_oneof is self]


class EnumDescriptor(_Member):
    _OPTIONS_NUMBER = 3
    _OPTIONS: ClassVar = {"allow_alias": (2, False), "deprecated": (3, False)}

    def __init__(self, serialized: bytes, parent: Descriptor | FileDescriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.containing_type = parent if isinstance(parent, Descriptor) else None
        self.is_closed = not self.file._is_proto3
        self.values = self._members(2, EnumValueDescriptor)
        self.values_by_name = _by_name(self.values)
        self.values_by_number = {value.number: value for value in reversed(self.values)}


class EnumValueDescriptor(_Member):
    _OPTIONS_NUMBER = 3
    _OPTIONS: ClassVar = {"deprecated": (1, False)}

    def __init__(self, serialized: bytes, parent: EnumDescriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.type = parent
        self.number: int = struct.unpack("q", struct.pack("Q", self._number(2)))[0]


class ServiceDescriptor(_Member):
    _OPTIONS_NUMBER = 3
    _OPTIONS: ClassVar = {"deprecated": (33, False)}

    def __init__(self, serialized: bytes, parent: FileDescriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.methods = self._members(2, MethodDescriptor)
        self.methods_by_name = _by_name(self.methods)

    def FindMethodByName(self, name: str) -> MethodDescriptor:
        return self.methods_by_name[name]


class MethodDescriptor(_Member):
    _OPTIONS_NUMBER = 4
    _OPTIONS: ClassVar = {"deprecated": (33, False)}

    def __init__(self, serialized: bytes, parent: ServiceDescriptor, index: int) -> None:
        super().__init__(serialized, parent, index)
        self.containing_service = parent
        self.client_streaming, self.server_streaming = bool(self._number(5)), bool(self._number(6))

    @property
    def input_type(self) -> Descriptor:
        return _pool().FindMessageTypeByName(self._text(2))

    @property
    def output_type(self) -> Descriptor:
        return _pool().FindMessageTypeByName(self._text(3))


_files: dict[str, FileDescriptor] = {}


def file_named(name: str) -> FileDescriptor:
    """The one descriptor of a `.proto` file. Raises KeyError if the schema has no such file."""
    return _files.get(name) or _files.setdefault(name, FileDescriptor(native.serialized_file(name)))
