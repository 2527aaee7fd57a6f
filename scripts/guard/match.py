"""Trains the head that says whether a question would be asked of a photo, rather than of any other."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.guard import heads
from askance.inputs.vqa import VqaQuestion
from askance.learning.loop import Schedule, fit
from askance.questions.words import plain
from scripts.guard.store import Store
from scripts.guard.tensors import MINILM_WIDTH, SIGLIP_WIDTH, Tensors, detached, new_parameters, sentence_vectors

SCHEDULE = Schedule(epochs=6, batch=256, rate=3e-3, optimiser="adamw", one_cycle=True)
WEIGHT_DECAY = 0.1
PHOTO_DROPOUT = 0.4
QUESTION_DROPOUT = 0.1

HIDDEN = 256
RANK = 64
INITIAL_SCALE = 0.2
QUESTION_INITIAL_SCALE = 10  # a question's vector has unit length, where a photo's is standardised


def _parameters() -> Tensors:
    shapes = {
        "match_photo": (SIGLIP_WIDTH, RANK),
        "match_bias": (HIDDEN,),
        "match_out": (HIDDEN, RANK),
        "match_offset": (HIDDEN,),
    }
    w = new_parameters(shapes, INITIAL_SCALE)
    return w | new_parameters({"match_question": (MINILM_WIDTH, HIDDEN)}, QUESTION_INITIAL_SCALE)


def train_match(store: Store, questions: list[VqaQuestion], work: Path) -> Tensors:
    training = store.ids_of(store.train)
    questions = [row for row in questions if row.image_id in training]
    photos = torch.tensor([store.row[row.image_id] for row in questions])
    meanings = sentence_vectors([plain(row.question) for row in questions], work)
    torch.manual_seed(0)
    w = _parameters()

    def loss(batch: np.ndarray) -> torch.Tensor:
        """Each question's own photo is its positive, and the whole batch's are its negatives."""
        dropped = w | {"match_photo": functional.dropout(w["match_photo"], PHOTO_DROPOUT)}
        asked = functional.dropout(meanings[batch], QUESTION_DROPOUT)
        logits = heads.match_logits(store.statistics | dropped, store.vectors[photos[batch]], asked)
        return functional.softplus(-logits.diag()).mean() + functional.softplus(logits).mean()

    groups = [{"params": list(w.values()), "weight_decay": WEIGHT_DECAY}]
    fit(nn.ParameterDict(w), len(questions), loss, None, SCHEDULE, groups=groups)
    return detached(w)
