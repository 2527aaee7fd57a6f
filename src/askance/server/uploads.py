"""Photos as clients send them."""

import pybase64

from askance.errors import PhotoError
from askance.inputs.photos import Photo

MAX_PIXELS = 50_000_000


def uploaded_photo(encoded: str) -> Photo:
    """From base64 or a data URL. The text is never taken for a path or an address."""
    data = encoded.partition(",")[2] if encoded.startswith("data:") else encoded
    for space in " \t\r\n":
        data = data.replace(space, "")
    try:
        # The standard library takes 7 ms for a phone's photo, and every chat waits meanwhile.
        return Photo(pybase64.b64decode(data, validate=True), "The photo", MAX_PIXELS)
    except ValueError:
        raise PhotoError("The image must be base64 or a data: URL. Paths and web addresses are not read.") from None
