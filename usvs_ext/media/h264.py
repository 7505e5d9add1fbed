"""Noticing that a picture is missing from an H.264 stream. FFmpeg hides that with an older one.

Each picture's header counts the pictures before it that others are predicted from (``frame_num``,
in 7.4.3 of the standard), so a loss shows as a jump.
"""

from collections.abc import Iterator

SLICE, KEY_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7
START_CODE = b"\0\0\1"
WITH_CHROMA_FORMAT = (100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135)
"""The profiles whose sequence parameters have more fields."""
HEADER_BYTES = 600


class PictureCount:
    """Follows one stream's packets, in the order in which they are decoded."""

    def __init__(self, extradata: bytes | None) -> None:
        self._bits, self._has_fields, self._has_planes = 0, False, False
        self._last: int | None = None
        self._length_bytes = 0
        """Of the length before each unit, as in MP4. With 0, start codes part them."""
        if extradata and extradata[0] == 1 and len(extradata) > 8:
            self._length_bytes, extradata = extradata[4] % 4 + 1, START_CODE + extradata[8:]
        self._follows(_between_start_codes(extradata or b""))

    def follows_on(self, packet: bytes) -> bool:
        """Whether nothing is missing between the last packet and this one."""
        if self._length_bytes:
            return self._follows(_after_lengths(packet, self._length_bytes))
        return self._follows(_between_start_codes(packet))

    def _follows(self, units: Iterator[bytes]) -> bool:
        try:
            for unit in filter(None, units):
                kind, is_reference = unit[0] % 32, unit[0] >= 32
                if kind == SEQUENCE_PARAMETERS:
                    self._read_sequence_parameters(_Bits(unit))
                elif kind in (SLICE, KEY_SLICE) and self._bits:
                    return self._count(_Bits(unit), kind == KEY_SLICE, is_reference)
        except ValueError:  # a header that ends early
            return False
        return True

    def _count(self, header: "_Bits", is_key: bool, is_reference: bool) -> bool:
        first_block, _slice_type, _picture_parameters = (header.number() for _ in range(3))
        header.take(2 * self._has_planes)
        last, count = self._last, header.take(self._bits)
        if is_reference:
            self._last = count
        is_same_picture = count == last and (self._has_fields or first_block > 0)
        return is_key or last is None or is_same_picture or count == (last + 1) % 2**self._bits

    def _read_sequence_parameters(self, fields: "_Bits") -> None:
        """7.3.2.1.1, as far as ``frame_mbs_only_flag``."""
        profile = fields.take(24) >> 16
        fields.number()  # its id
        if profile in WITH_CHROMA_FORMAT:
            is_444 = fields.number() == 3
            self._has_planes = is_444 and bool(fields.take(1))
            fields.skip(numbers=2, flags=1)  # bit depths, and the lossless mode
            for i in range((12 if is_444 else 8) * fields.take(1)):
                _skip_scaling_list(fields, (16 if i < 6 else 64) * fields.take(1))
        bits = min(16, fields.number() + 4)
        order_kind = fields.number()
        if order_kind == 0:
            fields.number()
        elif order_kind == 1:
            fields.take(1)
            fields.skip(numbers=2)
            fields.skip(numbers=fields.number())
        fields.skip(numbers=1, flags=1)  # of reference pictures
        fields.skip(numbers=2)  # the size
        self._bits, self._has_fields = bits, not fields.take(1)


class _Bits:
    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._digits, self._at = f"{int.from_bytes(payload, 'big'):0{8 * len(payload)}b}", 0

    def take(self, count: int) -> int:
        self._at += count
        return int(self._digits[self._at - count : self._at], 2) if count else 0

    def number(self) -> int:
        """In the exponential Golomb code."""
        zeros = self._digits.index("1", self._at) - self._at
        return self.take(2 * zeros + 1) - 1

    def skip(self, numbers: int, flags: int = 0) -> None:
        for _ in range(numbers):
            self.number()
        self.take(flags)


def _skip_scaling_list(fields: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = fields.number()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if scale == 0:
            return


def _between_start_codes(data: bytes) -> Iterator[bytes]:
    at = 0
    while (at := data.find(START_CODE, at) + len(START_CODE)) >= len(START_CODE):
        yield data[at : at + HEADER_BYTES]


def _after_lengths(data: bytes, length_bytes: int) -> Iterator[bytes]:
    at = 0
    while (start := at + length_bytes) < len(data):
        at = start + int.from_bytes(data[at:start], "big")
        yield data[start : min(at, start + HEADER_BYTES)]
