"""The errors of files. Those of messages are in `tfproto_rs.message`."""

from tfproto_rs.message import DecodeError

__all__ = ["CorruptError", "DataLossError", "FeatureError", "FormatError", "TruncatedError"]


class _Located(Exception):
    def __init__(
        self, message: str = "", path: str | None = None, record: int | None = None, offset: int | None = None
    ) -> None:
        super().__init__(message)
        self.path = path
        self.record = record
        self.offset = offset


class DataLossError(_Located):
    """A file is damaged.

    `record` counts from 0 within `path`. In a compressed file, `offset` counts bytes after decompression.
    """


class TruncatedError(DataLossError):
    """A file ends too early."""


class CorruptError(DataLossError):
    """A checksum is wrong, or a file is not of the kind asked for."""


class FeatureError(_Located, ValueError):
    """A record's features do not fit the columns asked for."""


class FormatError(DecodeError, ValueError):
    """A file is something other than what was asked for, or its type cannot be told."""
