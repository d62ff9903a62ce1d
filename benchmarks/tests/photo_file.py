"""Writes small photos from their pixels, without an image library."""

import struct
import zlib
from collections.abc import Sequence


def pnm(magic: str, width: int, height: int, most: int, samples: Sequence[int]) -> bytes:
    header = f"{magic}\n# a comment\n{width} {height}\n{most}\n".encode()
    return header + struct.pack(f">{len(samples)}{'B' if most < 256 else 'H'}", *samples)


def png(width: int, height: int, depth: int, colour_type: int, samples: Sequence[int], **chunks: bytes) -> bytes:
    def chunk(name: str, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + name.encode() + body + struct.pack(">I", zlib.crc32(name.encode() + body))

    data = struct.pack(f">{len(samples)}{'B' if depth == 8 else 'H'}", *samples)
    row = len(data) // height
    rows = b"".join(b"\0" + data[start : start + row] for start in range(0, len(data), row))
    header = struct.pack(">IIBBxxx", width, height, depth, colour_type)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items())


def with_orientation(jpeg: bytes, orientation: int, byte_order: str) -> bytes:
    """Adds EXIF data of one entry. `byte_order` is < or >."""
    exif = b"Exif\0\0" + (b"II" if byte_order == "<" else b"MM")
    exif += struct.pack(f"{byte_order}HIHHHIHxxI", 42, 8, 1, 0x112, 3, 1, orientation, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", 2 + len(exif)) + exif + jpeg[2:]
