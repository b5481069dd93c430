"""TFRecord files made from the format's description, and the Examples that several tests use."""

import struct

from reference import reference_class

ONE = bytes.fromhex("0a0c0a0a0a016112051a030a0101")
EMPTY = bytes.fromhex("0a090a070a016112021a00")
NO_KIND = bytes.fromhex("0a070a050a01611200")
MISSING = b""
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 123456789\n"


def _crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


_TABLE = [_crc_of_byte(value) for value in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def framed(*records):
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def feature(values):
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0]) if values else int]
    return {kind: {"value": values}}


def example(**features):
    columns = {key: feature(values) for key, values in features.items()}
    return reference_class("tensorflow.Example")(features={"feature": columns}).SerializeToString(
        deterministic=True
    )


def sequence_example(context, **lists):
    return reference_class("tensorflow.SequenceExample")(
        context={"feature": {key: feature(values) for key, values in context.items()}},
        feature_lists={
            "feature_list": {key: {"feature": list(map(feature, steps))} for key, steps in lists.items()}
        },
    ).SerializeToString(deterministic=True)
