"""A PNG with a wrong checksum on an optional chunk. Viewers pass over the chunk, and Pillow refuses the file.

The picture that MCP's reference server sends is one.
"""

import zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_CHUNKS = 1_000


def without_damaged_extras(data: bytes) -> bytes:
    """Only the chunks before the pixels are checked. Any other kind of file comes back as it is."""
    if not data.startswith(SIGNATURE):
        return data
    kept, start = [SIGNATURE], len(SIGNATURE)
    for _ in range(MAX_CHUNKS):
        if data[start + 4 : start + 8] in (b"IDAT", b""):
            break
        chunk = data[start : start + 12 + int.from_bytes(data[start : start + 4])]
        is_optional = chunk[4:5].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
        start += len(chunk)
    return b"".join([*kept, data[start:]])
