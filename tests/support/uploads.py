"""Small files of the kinds that people send in a chat."""

from io import BytesIO

from PIL import Image


def picture(colour="red", kind="PNG"):
    Image.new("RGB", (8, 8), colour).save(saved := BytesIO(), kind)
    return saved.getvalue()


def pdf():
    return picture(kind="PDF")
