"""askance on CUDA, beside transformers on the same card in half precision, at its better of two batch sizes."""

from functools import partial

import numpy as np
import torch
import transformers
from PIL import Image

import askance
from askance.inputs.photos import Photo
from askance.models.blip import BLIP, Blip
from askance.models.owlvit import OWLVIT, OwlVit
from askance.models.siglip import SIGLIP, Siglip
from askance.questions.probes import YES_NO
from askance.runtime.threads import parallel
from benchmarks.timing import fresh_photos, report, seconds

PHOTOS = 256
ALONE = 48
PEER_BATCHES = (16, 64)
PROBE = "Is there a dog in the image?"
QUESTION = "What color is the dog?"


def _stock(hub_model, loader, run, text=None):
    processor_class = transformers.AutoProcessor if text else transformers.AutoImageProcessor
    processor = hub_model.pretrained(processor_class)
    model = hub_model.pretrained(loader).to("cuda", torch.float16)

    @torch.inference_mode()
    def batch(paths):
        texts = {"text": [text] * len(paths)} if text else {}
        inputs = processor(images=[Image.open(path).convert("RGB") for path in paths], return_tensors="pt", **texts)
        return run(model, inputs.to("cuda")).cpu()

    return batch


def _peers():
    def halved(inputs):
        return {**inputs, "pixel_values": inputs["pixel_values"].half()}

    return (
        _stock(SIGLIP, transformers.AutoModel, lambda model, inputs: model.vision_model(**halved(inputs))[1]),
        _stock(
            OWLVIT, transformers.OwlViTForObjectDetection, lambda model, inputs: model(**halved(inputs))[0], ["dog"]
        ),
        _stock(
            BLIP,
            transformers.BlipForQuestionAnswering,
            lambda model, inputs: model.generate(**halved(inputs), max_new_tokens=1),
            PROBE,
        ),
    )


def _alone(job, paths):
    return np.median([seconds(partial(job, [path])) for path in paths[:ALONE]])


def _together(job, paths, size=PHOTOS):
    return sum(seconds(partial(job, paths[start : start + size])) for start in range(0, len(paths), size)) / len(paths)


def gpu(data, scratch):
    if not torch.cuda.is_available():
        print("gpu: skipped, since there is no CUDA device")
        return
    print(torch.cuda.get_device_name())
    warm, alone, together = (fresh_photos(data, scratch / name, PHOTOS) for name in ("warm", "alone", "together"))
    encoder, detector, blip = Siglip("cuda"), OwlVit("cuda"), Blip(device="cuda")
    light, careful = askance.Guard(light=True, device="cuda"), askance.Guard(careful=True, device="cuda")

    def each(job):
        return lambda paths: parallel(job, map(Photo, paths))

    siglip_peer, owlvit_peer, blip_peer = _peers()
    jobs = {
        "SigLIP's vector": (each(encoder.encode_photo), siglip_peer),
        "OWL-ViT's boxes": (each(lambda photo: detector.boxes(photo).logits(detector.name_vector("dog"))), owlvit_peer),
        "BLIP's yes or no": (each(lambda photo: blip.first_word(photo, PROBE, YES_NO)), blip_peer),
        "check --light": (lambda paths: light.check(paths, QUESTION), blip_peer),
        "check --careful": (lambda paths: careful.check(paths, QUESTION), blip_peer),
    }
    for name, (ours, peer) in jobs.items():
        _together(ours, warm[ALONE:])
        _alone(ours, warm)
        for size in (1, *PEER_BATCHES):
            peer(warm[:size])
        report(f"{name}, one photo", _alone(ours, alone), _alone(peer, alone))
        best = min(_together(peer, together, size) for size in PEER_BATCHES)
        report(f"{name}, {PHOTOS} photos", _together(ours, together), best)
    print(f"{torch.cuda.max_memory_reserved() / 2**30:.1f} GB of the card, with the peers")
