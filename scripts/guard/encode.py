"""Encodes the training and validation photos once, resumably: `python -m scripts.guard.encode DATA WORK`."""

from pathlib import Path

import numpy as np
import typer

from askance.inputs.files import replacing
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.models.siglip import Siglip
from askance.runtime.threads import parallel

PHOTOS_A_SHARD = 256


def photo_ids(data: DataFolder) -> list[int]:
    validation = [id_ for id_, split in data.split.items() if split == "val"]
    training = [id_ for id_, split in data.split.items() if split == "train"]
    return validation + sorted(training, key=lambda id_: str(data.photos[id_]), reverse=True)


def write_shard(path: Path, encoder: Siglip, photos: dict[int, Photo]) -> None:
    encoded = parallel(encoder.encode_photo, photos.values())
    with replacing(path) as scratch:
        np.savez(
            scratch,
            ids=list(photos),
            vectors=np.stack([one.vector for one in encoded]),
            tokens=np.stack([one.tokens for one in encoded]).astype(np.float16),
            regions=np.stack([one.regions for one in encoded]).astype(np.float16),
        )


def main(data: Path, work: Path) -> None:
    folder = DataFolder(data)
    ids = photo_ids(folder)
    encoder = Siglip()
    for start in range(0, len(ids), PHOTOS_A_SHARD):
        path = work / "features" / f"{start:06}.npz"
        if not path.exists():
            photos = {id_: Photo(folder.photos[id_]) for id_ in ids[start : start + PHOTOS_A_SHARD]}
            write_shard(path, encoder, photos)
            print(f"{start + len(photos)} of {len(ids)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
