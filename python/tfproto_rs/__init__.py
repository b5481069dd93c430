"""TensorFlow's protocol buffers, and the files made of them, without TensorFlow."""

from tfproto_rs._classes import message_class as message_class
from tfproto_rs._native import __version__ as __version__
from tfproto_rs.message import DecodeError as DecodeError
from tfproto_rs.message import EncodeError as EncodeError
from tfproto_rs.message import Message as Message

TYPE_CHECKING = False  # importing `typing` would take longer than the rest of the package

if TYPE_CHECKING:
    from tfproto_rs._interop import to_protobuf as to_protobuf
    from tfproto_rs.protos._tensorflow import *  # noqa: F403
else:
    import importlib

    from tfproto_rs._classes import package_names as _package_names

    _FUNCTIONS = {"to_protobuf": "_interop"}
    _MODULES = ("containers", "descriptor", "descriptor_pool", "json_format", "text_format")

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _FUNCTIONS:
            value = getattr(importlib.import_module(f"{__name__}.{_FUNCTIONS[name]}"), name)
        elif name == "__all__":
            value = ["DecodeError", "EncodeError", "Message", "message_class", *_FUNCTIONS, *_package_names()]
        elif not name.startswith("_") and name in _package_names():
            value = _package_names()[name]()
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES, *__getattr__("__all__")})
