"""Which encoding a file is in, when nothing in it says so.

Statistical detectors need a paragraph, and a memory file may be one short line. So the common cases are
settled by asking whether a reading is something people write: any pair of bytes is some Chinese character,
but few pairs are everyday ones. The detector gets what is left.

A guess can be wrong, so a reading counts only if it encodes back to the very same bytes. A byte that fits
nowhere is kept as a lone surrogate. The worst a wrong guess can do is look odd.
"""

import codecs
import re
from itertools import islice
from typing import NamedTuple

SAMPLE = 4096  # characters to judge by
BOMS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
EAST_ASIAN = ["cp932", "euc_jp", "cp949", "big5", "gb18030"]
ALPHABETIC = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp866", "koi8_r"]

CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])  # not line ends, tabs or terminal colours
STRAY = re.compile("[\ud800-\udfff]")
NON_ASCII = re.compile(r"[^\x00-\x7f]")
EVERYDAY = re.compile(
    "[\t\n\r -~\xa0-\xff"  # Western
    "\u0391-\u03ce\u0401-\u045f\u05d0-\u05ea\u0621-\u064a"  # Greek, Cyrillic, Hebrew, Arabic
    "\u2013-\u2026€\u3000-\u30ff\uff01-\uff5e\U0001f300-\U0001faff]"  # punctuation, kana, emoji
)
CHINESE_PUNCTUATION = "，。、：；？！“”‘’（）《》【】…—·～￥\u3000"
# Two accented letters in one word, as in AÇÃO or Ääni, have the bytes of an everyday Chinese character.
TWO_ACCENTS = re.compile(
    rb"(?<=[A-Z])[\xc0-\xd6][\xc0-\xdf](?![\x80-\xff])|(?<![\x80-\xff])[\xc0-\xd6][\xe0-\xff](?=[a-z])"
)
# Accents and curly quotes come up to three at a time. Other scripts fill whole words with high bytes.
WESTERN_RUN = re.compile("[€„…‘’“”•–—™ŠŒŽšœžŸ\xa0-\xff]{1,3}")


class Reading(NamedTuple):
    text: str
    encoding: str
    bom: bytes = b""
    guessed: bool = True


def detect(data: bytes) -> Reading | None:
    """The likeliest reading of `data`, or None if it is not text."""
    for bom, encoding in BOMS:
        if data.startswith(bom) and (reading := _read(data[len(bom) :], encoding)):
            if _is_binary(reading.text.encode(errors="replace")):
                return None
            return reading._replace(bom=bom, guessed=bool(STRAY.search(reading.text)))
    if (b"\0" in data or _is_binary(data)) and (reading := _as_utf16(data)):
        return reading
    if _is_binary(data):
        return None
    try:
        return Reading(data.decode(), "utf-8", guessed=False)
    except UnicodeDecodeError:
        guesses = (_as_damaged_utf8, _as_chinese, _as_western, _as_utf16, _as_other, _as_damaged_ascii)
        return next(filter(None, (guess(data) for guess in guesses)), None)


def keeping_strays(encoding: str) -> str:
    """The error handler that carries undecodable input through a string and back."""
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _read(data: bytes, encoding: str) -> Reading | None:
    errors = keeping_strays(encoding)
    try:
        text = data.decode(encoding, errors)
        return Reading(text, encoding) if text.encode(encoding, errors) == data else None
    except UnicodeError:
        return None


def _is_binary(data: bytes) -> bool:
    """One byte in ten of compressed data is a control character. Text may have the odd one."""
    controls = len(data) - len(data.translate(None, CONTROLS))
    return controls > 1 + len(data) // 50


def _as_utf16(data: bytes) -> Reading | None:
    def everyday_share(reading: Reading) -> float:
        sample = reading.text[:SAMPLE]
        return sum(map(_is_everyday, sample)) / len(sample)

    readings = filter(None, (_read(data, "utf-16-le"), _read(data, "utf-16-be")))
    best = max(readings, key=everyday_share, default=None)
    if best and everyday_share(best) >= 0.75 and not _is_binary(best.text.encode(errors="replace")):
        return best
    return None


def _as_damaged_utf8(data: bytes) -> Reading | None:
    """Other encodings form valid UTF-8 by accident, but seldom, and then mostly rare characters."""
    text = data.decode(errors="surrogateescape")
    sample = _non_ascii(text)
    strays = len(STRAY.findall(sample))
    if sum(map(_is_everyday, sample)) >= strays or strays <= len(sample) / 5:
        return Reading(text, "utf-8")
    return None


def _as_chinese(data: bytes) -> Reading | None:
    # GB18030 is GBK and more. It is named only when needed, so an edit adds nothing a GBK program rejects.
    readings = filter(None, (_read(data, "gbk"), _read(data, "gb18030")))
    reading = min(readings, key=lambda each: len(STRAY.findall(_non_ascii(each.text))), default=None)
    if reading is None:
        return None
    sample = _non_ascii(reading.text)
    common = [char for char in sample if _is_common_han(char) or char in CHINESE_PUNCTUATION]
    if len(set(common)) >= 12 and max(char.encode("gb18030") for char in common) < b"\xc9":
        return None  # Korean: EUC-KR keeps its syllables in the first half of the same table
    accents = sum(1 for _ in islice(TWO_ACCENTS.finditer(data), SAMPLE))
    if accents >= len(common):
        return None
    return reading if len(common) >= len(sample) / 2 else None


def _as_western(data: bytes) -> Reading | None:
    text = data.decode("cp1252", "surrogateescape")
    runs = [match[0] for match in islice(re.finditer(r"[^\x00-\x7f]+", text), SAMPLE)]
    western = [run for run in runs if WESTERN_RUN.fullmatch(run)]
    return Reading(text, "cp1252") if len(western) >= 0.8 * len(runs) else None


def _as_other(data: bytes) -> Reading | None:
    if len(_non_ascii(data.decode("latin-1"))) < 4:
        return None  # too little to go on
    from charset_normalizer import from_bytes  # slow to import, and seldom needed

    match = from_bytes(data, cp_isolation=EAST_ASIAN + ALPHABETIC, preemptive_behaviour=False).best()
    return _read(data, match.encoding) if match else None


def _as_damaged_ascii(data: bytes) -> Reading | None:
    text = data.decode(errors="surrogateescape")
    sample = text[:SAMPLE]
    return Reading(text, "utf-8") if len(STRAY.findall(sample)) <= 1 + len(sample) // 4 else None


def _non_ascii(text: str) -> str:
    return "".join(match[0] for match in islice(NON_ASCII.finditer(text), SAMPLE))


def _is_everyday(char: str) -> bool:
    return bool(EVERYDAY.match(char)) or _is_common_han(char)


def _is_common_han(char: str) -> bool:
    """GB2312 puts the 3,755 characters of daily use in a block of their own."""
    return b"\xb0\xa1" <= char.encode("gb2312", "ignore") <= b"\xd7\xf9"
