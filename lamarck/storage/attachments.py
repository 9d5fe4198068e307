"""A picture or a PDF, in a form that every provider accepts.

The bytes say what a file is, not its name: chat apps and screenshots often get the name wrong. What a
provider would refuse is converted or refused here, since it would be sent again with every later request.
"""

import base64
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import TYPE_CHECKING

from lamarck.core.errors import LamarckError
from lamarck.core.messages import PDF, Attachment, ToolResult
from lamarck.storage.png import without_damaged_extras
from lamarck.storage.text import scrub

if TYPE_CHECKING:  # few conversations need either, so they are imported on use
    from PIL.Image import Image
    from pypdf import PageObject, PdfReader

MAX_BYTES = 50_000_000  # of the file as it is given
MAX_PIXELS = 110_000_000  # a 108-megapixel photo passes
MAX_SIDE = 2_000  # a longer side is scaled down to this. Anthropic refuses more once a request has many
MAX_PICTURE_BYTES = 3_700_000  # 5 MB in base64
MAX_PDF_BYTES = 20_000_000
MAX_PDF_PAGES = 100
SENT_AS_THEY_ARE = ("PNG", "JPEG", "WEBP")
FORMATS = (*SENT_AS_THEY_ARE, "GIF", "BMP", "TIFF", "AVIF")
HEAD_BYTES = 1024  # enough to tell what a file is
PICTURE_START = re.compile(
    rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a.*\0|RIFF....WEBP|BM....\0{4}|II[*+]\0|MM\0[*+]|\0...ftyp.{0,32}avi[fs]"
)
HEIC_START = re.compile(rb"(?s)\0...ftyp(?:hei[cmsx]|hev[cx]|mif1|msf1)")
PDF_START = re.compile(rb"(?s)(?:\xef\xbb\xbf)?\s*%PDF-\d.*\d\s+obj")
AS_TEXT = "[lamarck: the text of the PDF follows, in place of the file]"


def is_attachment(head: bytes) -> bool:
    """Whether a file that begins so is a picture or a PDF."""
    return any(start.match(head[:HEAD_BYTES]) for start in (PICTURE_START, HEIC_START, PDF_START))


def is_pdf(head: bytes) -> bool:
    return bool(PDF_START.match(head[:HEAD_BYTES]))


def attach(name: str, data: bytes) -> Attachment | None:
    """None if `data` is neither a picture nor a PDF. Raises if it is one that cannot be used."""
    if not is_attachment(data):
        return None
    if len(data) > MAX_BYTES:
        raise LamarckError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Send a smaller file.")
    return pdf_pages(name, data)[0] if is_pdf(data) else picture(name, data)[0]


def with_pdfs_as_text(result: ToolResult, when: Callable[[str], bool]) -> ToolResult:
    """The result, with each PDF whose text passes the test replaced by that text."""
    if not (chosen := [one for one in result.attachments if one.text and when(one.text)]):
        return result
    text = "\n".join([result.text, *(f"{AS_TEXT}\n{one.text}" for one in chosen)])
    return replace(result, text=text, attachments=tuple(a for a in result.attachments if a not in chosen))


def picture(name: str, data: bytes) -> tuple[Attachment, tuple[int, int]]:
    """The picture, and the size that it had before any scaling."""
    from PIL import ExifTags, Image

    if not PICTURE_START.match(data[:HEAD_BYTES]):
        raise LamarckError(f"{name} is a HEIC picture, which models cannot read. Export it as JPEG or PNG.")
    warnings.filterwarnings("ignore", module="PIL")  # of large pictures, and of odd EXIF data
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    try:
        image = Image.open(BytesIO(data := without_damaged_extras(data)), formats=FORMATS)
        kind, size = str(image.format), image.size
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (MAX_SIDE, MAX_SIDE))  # a JPEG can be decoded at a fraction of its size
        image.load()
        is_ordinary = (
            image.mode in ("RGB", "RGBA", "L", "P")
            and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            and not getattr(image, "is_animated", False)
        )
        fits = max(size) <= MAX_SIDE and len(data) <= MAX_PICTURE_BYTES
        if not (kind in SENT_AS_THEY_ARE and is_ordinary and fits):
            kind, data = _converted(image, is_photo=kind in ("JPEG", "MPO"))
    except Image.DecompressionBombError:
        raise LamarckError(
            f"{name} has over {MAX_PIXELS // 10**6} megapixels. Scale it down first."
        ) from None
    except Exception:  # Pillow raises many kinds, and none says more than this
        raise LamarckError(f"{name} is a damaged or incomplete picture. Save it again.") from None
    return Attachment(name, f"image/{kind}".lower(), base64.b64encode(data).decode()), size


def _converted(image: "Image", *, is_photo: bool) -> tuple[str, bytes]:
    """Its first frame, upright and small enough. As PNG, which keeps text sharp, unless it is a photo."""
    from PIL import Image, ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # a plain conversion would turn nearly all of it white
        image = image.convert("I").point(lambda value: value / 257)
    if image.mode != (mode := "RGBA" if image.has_transparency_data else "RGB"):
        image = image.convert(mode)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    image.info = {}  # a CMYK profile no longer fits, and nobody needs to know where a photo was taken
    if not is_photo:
        image.save(saved := BytesIO(), "PNG", compress_level=3)
        if saved.tell() <= MAX_PICTURE_BYTES:
            return "PNG", saved.getvalue()
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image if mode == "RGBA" else None)
    paper.save(saved := BytesIO(), "JPEG", quality=85)
    return "JPEG", saved.getvalue()


def pdf_pages(name: str, data: bytes, first: int = 1, count: int | None = None) -> tuple[Attachment, int]:
    """`count` pages from page `first`, or else all of them. And how many pages the whole file has."""
    from pypdf import PdfWriter

    advice = "Ask for fewer pages." if count else "Split it, or let the agent read it from a file, by pages."
    with _opened(name, data) as reader:
        total = len(reader.pages)
        if not (numbers := range(first, total + 1)[:count]):
            raise LamarckError(f"{name} has {total:,} pages, so there is no page {first:,}.")
        if len(numbers) > MAX_PDF_PAGES:
            raise LamarckError(f"{name} has {total:,} pages, over the limit of {MAX_PDF_PAGES}. {advice}")
        if len(numbers) < total or reader.is_encrypted:  # providers refuse even one that needs no password
            writer = PdfWriter()
            writer.append(reader, [number - 1 for number in numbers], import_outline=False)
            writer.write(saved := BytesIO())
            data = saved.getvalue()
        if len(data) > MAX_PDF_BYTES:
            raise LamarckError(f"{name} is over the limit of {MAX_PDF_BYTES // 10**6} MB for a PDF. {advice}")
        texts = {number: _text_of(reader.pages[number - 1]) for number in numbers}
    text = "\n\n".join(f"[page {number}]\n{text}" for number, text in texts.items() if text)
    data = data[data.index(b"%PDF-") :]
    return Attachment(name, PDF, base64.b64encode(data).decode(), text, len(numbers)), total


@contextmanager
def _opened(name: str, data: bytes) -> Iterator["PdfReader"]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    warnings.filterwarnings("ignore", module="pypdf")
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it works around
    try:
        yield PdfReader(BytesIO(data[data.index(b"%PDF-") :]))
    except LamarckError:
        raise
    except FileNotDecryptedError:
        raise LamarckError(f"{name} needs a password. Save a copy without one.") from None
    except Exception:  # pypdf raises many kinds for a damaged file
        raise LamarckError(f"{name} is a damaged or incomplete PDF. Save it again.") from None


def _text_of(page: "PageObject") -> str:
    try:
        return scrub(page.extract_text()).replace("\0", "").strip()
    except Exception:  # an odd font is no reason to refuse a page that a model can still look at
        return ""
