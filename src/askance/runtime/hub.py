"""Files of a model on the Hugging Face hub or in a local folder."""

import hashlib
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import ModelError

VERSION_LENGTH = 12
MAX_CAUSE_LENGTH = 240
MAX_WAIT_SECONDS = 24 * 60 * 60


def _limit_the_wait() -> None:
    """A huge HF_HUB_ETAG_TIMEOUT, meant as "no limit", overflows the poll() under the hub's HTTP client."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_WAIT_SECONDS)


@dataclass(frozen=True)
class HubModel:
    name: str
    revision: str | None = None

    def file(self, filename: str) -> Path:
        """Downloads it the first time; after that the network is not touched."""
        if Path(self.name).is_dir():
            path = Path(self.name) / filename
            if not path.is_file():
                raise ModelError(f"{self.name} has no {filename}.")
            return path
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        _limit_the_wait()
        try:
            cached = try_to_load_from_cache(self.name, filename, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(self.name, filename, revision=self.revision))
        except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
            lines = str(error).strip().splitlines()
            cause = lines[0] if lines else type(error).__name__
            raise ModelError(
                f"{self.name} is not a local folder, and its {filename} could not be fetched from the hub: {cause}"
            ) from error

    def version(self) -> str:
        """Changes whenever the weights may have."""
        if Path(self.name).is_dir():
            files = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in Path(self.name).iterdir()]
            return hashlib.sha256(repr(sorted(files)).encode()).hexdigest()[:VERSION_LENGTH]
        commit = self.revision or self.file("config.json").parent.name  # the hub's cache has a folder to a commit
        return commit[:VERSION_LENGTH]

    def tensors(self) -> Callable[[str], np.ndarray]:
        from safetensors import safe_open

        stored = safe_open(self.file("model.safetensors"), "np")
        return lambda key: stored.get_tensor(key).astype(np.float32, copy=False)

    def pretrained(self, loader: Any, **options: Any) -> Any:
        """`from_pretrained` of a transformers class, from the disk where possible, and never with remote code."""
        _limit_the_wait()
        load = partial(loader.from_pretrained, self.name, revision=self.revision, trust_remote_code=False, **options)
        try:
            with suppress(OSError, ValueError):
                return load(local_files_only=True)
            return load()
        except (OSError, ValueError, TypeError, ImportError) as error:
            cause = textwrap.shorten(str(error), MAX_CAUSE_LENGTH)
            raise ModelError(f"{self.name} could not be loaded: {cause}") from error
