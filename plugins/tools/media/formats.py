"""What some bytes are, whatever their name or their sender claims."""

import re

_MARKS = (
    (rb"\x89PNG", "png", "image/png"),
    (rb"\xff\xd8\xff", "jpg", "image/jpeg"),
    (rb"GIF8[79]a", "gif", "image/gif"),
    (rb"RIFF....WEBP", "webp", "image/webp"),
    (rb"BM....\0\0\0\0", "bmp", "image/bmp"),
    (rb"RIFF....WAVE", "wav", "audio/wav"),
    (rb"OggS", "ogg", "audio/ogg"),
    (rb"fLaC", "flac", "audio/flac"),
    (rb"ID3[\0-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", "mp3", "audio/mpeg"),
    (rb"\0...ftyp(?!hei|mif|avif)", "m4a", "audio/mp4"),
    (rb"\x1a\x45\xdf\xa3", "webm", "audio/webm"),
    (rb"#!AMR", "amr", "audio/amr"),
)


def format_of(data: bytes) -> tuple[str, str]:
    """The ending of its name and its media type; both empty if it is no known image or sound."""
    found = ((suffix, media_type) for mark, suffix, media_type in _MARKS if re.match(mark, data[:16], re.DOTALL))
    return next(found, ("", ""))
