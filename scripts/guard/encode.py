"""Encodes every development photo once, resumably: `python scripts/guard/encode.py DATA WORK`."""

import json
import sys
from pathlib import Path

import numpy as np

from askance.inputs.files import replacing
from askance.inputs.photos import Photo
from askance.models.siglip import SIDE, Siglip
from askance.runtime.threads import parallel

SHARD = 256


def main(data: Path, work: Path) -> None:
    paths = {int(path.stem[-12:]): path for path in (data / "photos").rglob("*.jpg")}
    splits = json.loads((data / "splits.json").read_text())
    ids = [*splits["val"], *sorted(splits["train"], key=lambda id_: str(paths[id_]), reverse=True), *splits["test"]]
    encoder = Siglip()
    for start in range(0, len(ids), SHARD):
        shard, target = ids[start : start + SHARD], work / "sights" / f"{start:06}.npz"
        if target.exists():
            continue
        sights = parallel(lambda id_: encoder.see(Photo(paths[id_]).square(SIDE)), shard)
        with replacing(target) as scratch:
            np.savez(
                scratch,
                ids=shard,
                vectors=np.stack([sight.vector for sight in sights]),
                tokens=np.stack([sight.tokens for sight in sights]).astype(np.float16),
                regions=np.stack([sight.regions for sight in sights]).astype(np.float16),
            )
        print(f"{start + len(shard)} of {len(ids)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
