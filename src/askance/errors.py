"""The errors that askance raises on purpose. Their messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class AskanceError(Exception):
    pass


class PhotoError(AskanceError):
    pass


class TooLargeError(PhotoError):
    pass


class QuestionError(AskanceError):
    pass


class ModelError(AskanceError):
    pass


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import into the command that fixes it."""
    try:
        yield
    except ModuleNotFoundError as error:
        fix = "scripts/install-gensim" if error.name == "gensim" else f'pip install ".[{extra}]"'
        raise AskanceError(f"{purpose} needs {error.name}. In the askance folder, run: {fix}") from error
