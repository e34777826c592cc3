"""Decoding the tiles or strips of one level of a TIFF file."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import simplejpeg
import tifffile

from histoselect.slides.reader import Damaged, over_background, paste

CACHE_BYTES = 48 << 20
CACHED_ROWS = 512
"""Strips span the slide, so enough of them are kept for one row of patches."""
RAW_ROWS = 32
"""Uncompressed strips are read in slices this high, however large the file makes them."""
# Adobe's APP14 segment with transform 0. Without it libjpeg takes three components for YCbCr.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class TiffTiles:
    """`pages` is one RGB page, or one page for each channel."""

    def __init__(self, pages: list[tifffile.TiffPage], read_bytes: Callable[[int, int], bytes], bits: int) -> None:
        self._pages = pages
        self._page = page = pages[0].keyframe
        self._read_bytes = read_bytes
        self._bits = bits
        self.width, self.height = page.imagewidth, page.imagelength
        self._raw = not page.is_tiled and page.is_final
        rows = RAW_ROWS if self._raw else min(page.rowsperstrip, self.height)
        self.tile = (page.tilewidth, page.tilelength) if page.is_tiled else (self.width, rows)
        self._across = math.ceil(self.width / self.tile[0])
        self._count = self._across * math.ceil(self.height / self.tile[1])
        self._planes = page.samplesperpixel if page.planarconfig == 2 else 1
        self.is_plain_jpeg = (
            page.compression == 7 and page.is_tiled and page.shaped[-1] == 3 and page.bitspersample == 8
        )
        self._jpeg_head = b"\xff\xd8" + (_RGB_MARKER if page.photometric == 2 else b"")
        self._jpeg_tables = (page.jpegtables or b"")[2:-2]
        self._decode = page.decode
        self._locks = [threading.Lock() for _ in range(64)]
        kept = max(4, CACHE_BYTES // (3 * self.tile[0] * self.tile[1]), 0 if page.is_tiled else CACHED_ROWS // rows + 2)
        self._cached = lru_cache(kept)(self._tile)

    def read(self, x: int, y: int, width: int, height: int, shrink: int) -> np.ndarray:
        tile_width, tile_height = self.tile[0] // shrink, self.tile[1] // shrink
        right, bottom = min(x + width, -(-self.width // shrink)), min(y + height, -(-self.height // shrink))
        canvas = np.full((height, width, 3), 255, np.uint8)
        inside = canvas[: max(0, bottom - y), : max(0, right - x)]  # edge tiles are padded with anything
        for row in range(max(y, 0) // tile_height, -(-bottom // tile_height)):
            for column in range(max(x, 0) // tile_width, -(-right // tile_width)):
                number = row * self._across + column
                with self._locks[number % len(self._locks)]:
                    tile = self._cached(number, shrink)
                if tile is not None:
                    paste(inside, tile, column * tile_width - x, row * tile_height - y)
        return canvas

    def forget(self) -> None:
        self._cached.cache_clear()

    def _tile(self, number: int, shrink: int) -> np.ndarray | None:
        if not self._raw and not self._pages[0].databytecounts[number]:
            return None  # never scanned
        try:
            if self.is_plain_jpeg:
                return self._jpeg(number, shrink)
            planes = [self._samples(page, number, plane) for page in self._pages for plane in range(self._planes)]
        except (ValueError, RuntimeError, IndexError) as error:
            raise Damaged(str(error)) from error
        return self._to_rgb(planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1))

    def _jpeg(self, number: int, shrink: int) -> np.ndarray:
        data = self._read_bytes(self._page.dataoffsets[number], self._page.databytecounts[number])
        if not data.startswith(b"\xff\xd8"):
            raise ValueError("a tile does not start as JPEG")
        return simplejpeg.decode_jpeg(
            self._jpeg_head + self._jpeg_tables + data[2:],
            min_width=self.tile[0] // shrink,
            min_height=self.tile[1] // shrink,
            strict=True,
        )

    def _samples(self, page: tifffile.TiffPage, number: int, plane: int) -> np.ndarray:
        if self._raw:
            dtype = self._page.dtype.newbyteorder(self._page.parent.byteorder)
            row_bytes = self.width * self._page.shaped[-1] * dtype.itemsize
            rows = min(RAW_ROWS, self.height - number * RAW_ROWS)
            start = page.dataoffsets[0] + (plane * self.height + number * RAW_ROWS) * row_bytes
            return np.frombuffer(self._read_bytes(start, rows * row_bytes), dtype).reshape(rows, self.width, -1)
        number += plane * self._count
        data = self._read_bytes(page.dataoffsets[number], page.databytecounts[number])
        return self._decode(data, number, jpegtables=page.jpegtables)[0][0]

    def _to_rgb(self, samples: np.ndarray) -> np.ndarray:
        if self._page.photometric == 3:
            return (self._page.colormap.T >> 8).astype(np.uint8)[samples[..., 0]]
        if samples.dtype.kind == "f":
            samples = (np.clip(samples, 0, 1) * 255).astype(np.uint8)
        elif samples.dtype != np.uint8:
            samples = np.clip(samples.astype(np.int64) >> max(self._bits - 8, 0), 0, 255).astype(np.uint8)
        if samples.shape[-1] < 3:
            return samples[..., [0, 0, 0]]
        if samples.shape[-1] == 4 and self._page.extrasamples in ((1,), (2,)):
            return over_background(samples, premultiplied=self._page.extrasamples == (1,))
        return samples[..., :3]
