"""Decodes the bytes of a text table, for files and pipes alike."""

import codecs

from kafflow.errors import DataError

ENCODING_ADVICE = (
    "set `encoding`; likely values are utf-16 (Excel's Unicode Text, PowerShell),"
    " cp1252 (Windows), latin-1 and utf-16-le"
)
_MIN_NUL_COUNT = 2


class TextDecoder:
    """An incremental decoder. A truncated character at the end of the input is never returned."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._is_at_start = True

    def decode(self, data: bytes) -> str:
        """Return the text of the next `data`, without a leading byte order mark."""
        try:
            text = self._decoder.decode(data)
        except UnicodeError as error:
            raise DataError(f"it is not {self._encoding} ({error}); {ENCODING_ADVICE}") from None
        if self._is_at_start and text:
            self._is_at_start = False
            text = text.removeprefix("\ufeff")
            if text[:4].count("\0") >= _MIN_NUL_COUNT:
                raise DataError(f"it starts with NUL characters; {ENCODING_ADVICE}")
        return text
