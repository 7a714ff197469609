"""The six image descriptors of the KMSA paper's experiments.

The paper names them but gives no settings, so sizes and grids are ours. Each descriptor takes an RGB
image from `load_image` and returns a vector whose length does not depend on the image.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import fft, ndimage
from skimage import color, feature, measure

Array = NDArray[Any]

SIZE = 96  # the side of the square that images are resized to; every grid below divides it
_MARGIN = 16  # mirrored around the image, so that Fourier filters do not wrap around


def load_image(path: Path) -> Array:
    """Return the image upright, as a (SIZE, SIZE, 3) array of floats from 0 to 1."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            elif image.mode == "F":
                raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read the image {path}: {error}.") from error
    return np.asarray(image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR)) / 255


def grey_intensity(image: Array) -> Array:
    """Grey levels at 32 x 32."""
    return _cell_means(color.rgb2gray(image), 32)


def local_binary_patterns(image: Array) -> Array:
    """Histograms of the 59 uniform patterns of 8 neighbours at radius 1, on a 3 x 3 grid."""
    grey = np.round(255 * color.rgb2gray(image)).astype(np.uint8)
    patterns = feature.local_binary_pattern(grey, 8, 1, method="nri_uniform").astype(int)
    return _cell_histograms(patterns, np.ones(grey.shape), bins=59, grid=3)


def edge_directions(image: Array) -> Array:
    """Histograms of 18 gradient directions, weighted by the gradient's size, on a 4 x 4 grid."""
    grey = color.rgb2gray(image)
    down, right = ndimage.sobel(grey, axis=0), ndimage.sobel(grey, axis=1)
    return _cell_histograms(
        _direction_bins(np.arctan2(down, right), 18), np.hypot(down, right), bins=18, grid=4
    )


def oriented_gradients(image: Array) -> Array:
    """HOG with 9 directions, cells of 16 x 16 pixels and blocks of 2 x 2 cells."""
    return feature.hog(
        color.rgb2gray(image), orientations=9, pixels_per_cell=(16, 16), cells_per_block=(2, 2)
    )


def gist(image: Array) -> Array:
    """Mean response of Gabor filters at 4 scales and 8 directions, on a 4 x 4 grid."""
    grey = np.pad(color.rgb2gray(image), _MARGIN, mode="symmetric")
    # Remove the local mean and even out the local contrast, so that lighting matters little.
    detail = grey - ndimage.gaussian_filter(grey, 4)
    detail /= 0.05 + np.sqrt(ndimage.gaussian_filter(detail**2, 4))
    responses = np.abs(fft.ifft2(fft.fft2(detail.astype(np.float32)) * _gabor_bank()))
    return _cell_means(responses[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN], 4)


def micro_structure(image: Array) -> Array:
    """For each of 72 HSV colours, how often a neighbour on the same edge direction has that colour too."""
    hue, saturation, value = np.moveaxis(color.rgb2hsv(image), -1, 0)
    colours = 9 * _quantize(hue, 8) + 3 * _quantize(saturation, 3) + _quantize(value, 3)
    # The hue is an angle, so gradients are taken in the colour cylinder's Cartesian coordinates.
    channels = [saturation * np.cos(2 * np.pi * hue), saturation * np.sin(2 * np.pi * hue), value]
    down, right = (np.array([ndimage.sobel(channel, axis) for channel in channels]) for axis in (0, 1))
    # The direction in which the three channels together change fastest.
    angle = 0.5 * np.arctan2(2 * (down * right).sum(axis=0), (right**2 - down**2).sum(axis=0))
    directions = _direction_bins(angle, 6)

    centre = np.s_[1:-1, 1:-1]
    alike = np.zeros(colours[centre].shape)
    for shift in [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]:
        same = [np.roll(codes, shift, axis=(0, 1)) == codes for codes in (colours, directions)]
        alike += (same[0] & same[1])[centre]
    counts = np.bincount(colours[centre].ravel(), minlength=72)
    return np.bincount(colours[centre].ravel(), alike.ravel(), minlength=72) / (8 * np.maximum(counts, 1))


DESCRIPTORS: dict[str, Callable[[Array], Array]] = {
    "gsi": grey_intensity,
    "lbp": local_binary_patterns,
    "edh": edge_directions,
    "hog": oriented_gradients,
    "gist": gist,
    "msd": micro_structure,
}


def _quantize(values: Array, levels: int) -> Array:
    return np.minimum((values * levels).astype(int), levels - 1)


def _direction_bins(angle: Array, bins: int) -> Array:
    """Bins over half a turn, centred so that level and upright edges do not fall between two."""
    return np.round(angle / np.pi * bins).astype(int) % bins


def _cell_means(maps: Array, grid: int) -> Array:
    cell = (1,) * (maps.ndim - 2) + (SIZE // grid, SIZE // grid)
    return measure.block_reduce(maps, cell, np.mean).ravel()


def _cell_histograms(codes: Array, weights: Array, *, bins: int, grid: int) -> Array:
    """One histogram per cell of the grid, each summing to 1 unless the cell has no weight."""
    row, column = np.indices(codes.shape) * grid // SIZE
    slots = (row * grid + column) * bins + codes
    counts = np.bincount(slots.ravel(), weights.ravel(), minlength=grid * grid * bins).reshape(-1, bins)
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-6)).ravel()


@cache
def _gabor_bank() -> Array:
    """Transfer functions that are Gaussian in frequency and direction, an octave apart."""
    frequencies = fft.fftfreq(SIZE + 2 * _MARGIN)
    plane = frequencies + 1j * frequencies[:, None]
    filters = [
        np.exp(
            -3.5 * (abs(plane) / peak - 1) ** 2 - 2 * np.pi * np.angle(plane * np.exp(-1j * direction)) ** 2
        )
        for peak in 0.3 / 2.0 ** np.arange(4)
        for direction in np.pi * np.arange(8) / 8
    ]
    return np.array(filters, dtype=np.float32)
