"""Tells the photos that the guard can judge from the images that it cannot."""

from typing import Literal

import numpy as np

PhotoProblem = Literal["dark", "blurred", "not a photo", "night", "plain"]

DARK = 70  # the brightest hundredth of the pixels stays below this level
BLURRED = 0.3  # finest detail, as a share of the detail one step coarser
BLANK = 4  # levels between the darkest and the brightest hundredth
FLAT = 0.6  # share of pixels equal to their neighbours, as in screenshots and drawings
ROUNDING_NOISE = 0.7  # the detail that rounding to 8 bits leaves in a smooth image
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def edges(grey: np.ndarray, step: int) -> np.ndarray:
    """The size of the second difference between rows `step` apart."""
    return np.abs(grey[2 * step :] + grey[: -2 * step] - 2 * grey[step:-step])


def _detail(grey: np.ndarray, step: int) -> float:
    """The edges' root mean square."""
    return float(np.square(edges(grey, step)).mean()) ** 0.5


def _sharpness(grey: np.ndarray) -> float:
    """The worse direction counts, since a shaken camera blurs only one."""
    return min(max(_detail(rows, 1) - ROUNDING_NOISE, 0) / (_detail(rows, 2) + 1e-3) for rows in (grey, grey.T))


def flatness(grey: np.ndarray) -> float:
    return float(((grey[1:, 1:] == grey[:-1, 1:]) & (grey[1:, 1:] == grey[1:, :-1])).mean())


def find_problem(pixels: np.ndarray, looks_drawn: bool) -> PhotoProblem | None:
    """Of pixels (224, 224, 3). Its "dark" and "blurred" are only how the image looks: `RetakeHead` says why."""
    grey = pixels @ LUMA
    darkest, brightest = np.percentile(grey[::2, ::2], [1, 99])
    if brightest < DARK:
        return "dark"
    contrast = max(brightest - darkest, _detail(grey, 2))
    if contrast < BLANK or _sharpness(grey) < BLURRED:
        return "blurred"
    return "not a photo" if looks_drawn or flatness(grey) > FLAT else None
