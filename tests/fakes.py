"""Answerers that cost nothing, for `python:fakes:NAME`."""

import numpy as np

from askance import Reply


def brown(image, question):
    return "yes" if question.startswith("Is") else "brown"


def sceptic(image, question):
    return "no" if question.startswith("Is") else "There is no such thing in the image."


class _ByBrightness:
    version = "by brightness"

    def answer(self, photo, questions, candidates):
        pixels = photo.square(4).astype(np.float32).ravel() / 255
        chances = np.resize(pixels, len(candidates)) / max(len(candidates), 1) if candidates else None
        return [Reply("bright" if pixels.mean() > 0.44 else "dark", 0.6, chances, pixels[:8]) for _ in questions]


by_brightness = _ByBrightness()
