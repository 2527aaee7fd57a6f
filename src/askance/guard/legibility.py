"""Tells the photos that the guard can judge from the images that it cannot."""

import numpy as np

DARK = 70  # the brightest hundredth of the pixels stays below this level
BLURRED = 0.3  # finest detail, as a share of the detail one step coarser
BLANK = 4
FLAT = 0.6  # share of pixels equal to their neighbours, as in screenshots and drawings

HINTS = {
    "dark": "This photo is too dark to check, so please retake it with more light.",
    "blurred": "This photo is too blurred to check, so please hold the camera still and retake it.",
    "not a photo": "This looks like a screenshot, document or drawing, which I can't check.",
}
PROBLEMS = ("", *HINTS)


def measure(pixels: np.ndarray) -> np.ndarray:
    """Brightness, contrast, sharpness and flatness of pixels (224, 224, 3)."""
    grey = pixels @ np.array([0.299, 0.587, 0.114], np.float32)
    low, high = np.percentile(grey[::2, ::2], [1, 99])

    def edges(rows: np.ndarray, step: int) -> float:
        return float(np.square(rows[2 * step :] + rows[: -2 * step] - 2 * rows[step:-step]).mean()) ** 0.5

    # The worse direction counts, since a shaken camera blurs only one. Rounding alone leaves 0.7 of noise.
    sharpness = min(max(edges(rows, 1) - 0.7, 0) / (edges(rows, 2) + 1e-3) for rows in (grey, grey.T))
    flatness = ((grey[1:, 1:] == grey[:-1, 1:]) & (grey[1:, 1:] == grey[1:, :-1])).mean()
    return np.array([high, max(high - low, edges(grey, 2)), sharpness, flatness])


def find_problem(pixels: np.ndarray, looks_drawn: bool) -> str:
    brightness, contrast, sharpness, flatness = measure(pixels)
    if contrast < BLANK:
        return "dark" if brightness < DARK else "blurred"
    if brightness < DARK:
        return "dark"
    if sharpness < BLURRED:
        return "blurred"
    return "not a photo" if looks_drawn or flatness > FLAT else ""
