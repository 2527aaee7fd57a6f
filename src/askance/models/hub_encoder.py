"""Any image model on the hub as an encoder: ResNet, VGG through timm, DINOv2, CLIP."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.utils import logging

from askance.inputs.photos import Photo
from askance.runtime.devices import choose_device
from askance.runtime.hub import HubModel

MIN_DECODED_SIDE = 448


class _Scaled(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, stored: torch.Tensor) -> torch.Tensor:
        return stored * self.factor

    def right_inverse(self, weight: torch.Tensor) -> torch.Tensor:
        return weight / self.factor


class HubEncoder(nn.Module):
    """Gives the pooled features before any classifier: a ResNet's last average, or VGG's fc7."""

    def __init__(self, name: str) -> None:
        super().__init__()
        logging.set_verbosity_error()
        hub_model = HubModel(name)
        self.device = choose_device()
        self.version = f"{name} {hub_model.version()}"
        self._processor = hub_model.pretrained(AutoImageProcessor)
        model = hub_model.pretrained(AutoModel, use_safetensors=True)
        self.model = getattr(model, "vision_model", model).to(self.device).eval()

    def slow_down(self, factor: float) -> None:
        """Makes an optimiser's steps `factor` times as large here."""
        for module in list(self.model.modules()):
            for name, _ in list(module.named_parameters(recurse=False)):
                parametrize.register_parametrization(module, name, _Scaled(factor))

    def train(self, mode: bool = True) -> HubEncoder:
        return super().train(False)  # small batches would spoil its batch statistics

    def forward(self, photos: Sequence[Photo]) -> torch.Tensor:
        images = [photo.image(MIN_DECODED_SIDE) for photo in photos]
        pixels = self._processor(images=images, return_tensors="pt")["pixel_values"]
        return self.model(pixel_values=pixels.to(self.device)).pooler_output.flatten(1)

    @torch.no_grad()
    def encode(self, photos: Sequence[Photo]) -> np.ndarray:
        return self(photos).float().cpu().numpy()
