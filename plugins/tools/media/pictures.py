"""An image as every vision model takes it: upright, small, JPEG or PNG, and without its metadata. It blocks."""

from io import BytesIO

from PIL import Image, ImageOps

from hubbub.schemas import AttachmentError

MAX_PIXELS = 64_000_000

_FORMATS = "JPEG", "PNG", "GIF", "WEBP", "BMP"  # Pillow has many rarer readers, which strangers need not reach


def prepared(data: bytes, side: int) -> tuple[bytes, str]:
    """And its media type. Of an animation, the first frame."""
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            kind = "JPEG" if opened.format in ("JPEG", "MPO") else "PNG"  # text on a screenshot stays sharp
            opened.draft("RGB", (side, side))
            ImageOps.exif_transpose(opened, in_place=True)
            image = _shrunk(opened, side)
    except Image.DecompressionBombError:
        raise AttachmentError(f"it has more than {MAX_PIXELS:,} pixels") from None
    except Exception:  # on damage, each reader raises what it likes
        raise AttachmentError(f"it is damaged, or none of {', '.join(_FORMATS)}") from None
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    page.save(saved := BytesIO(), kind, quality=85)
    return saved.getvalue(), f"image/{kind.lower()}"


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    """As RGBA. Where Pillow can scale it as it is, no large copy is made."""
    if image.mode.startswith("I"):  # 16 bits of grey, which a conversion would clip
        image = image.point(lambda grey: grey / 257).convert("L")
    elif image.mode not in ("RGB", "RGBA", "L") or "transparency" in image.info:
        image = image.convert("RGBA")
    image.thumbnail((side, side))
    return image.convert("RGBA")
