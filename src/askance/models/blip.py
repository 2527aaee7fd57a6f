"""BLIP-VQA, the default answerer."""

import json
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
from tokenizers import Tokenizer

from askance.errors import ModelError
from askance.inputs.photos import Photo
from askance.models import blocks
from askance.models.replies import Reply, share_first_tokens, softmax
from askance.runtime.cache import Cache, cache_key
from askance.runtime.devices import choose_device
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import EXPORT_VERSION, Network
from askance.runtime.threads import parallel

BLIP = HubModel("Salesforce/blip-vqa-base", "787b3d35d57e49572baabd22884b3d5a05acf072")
BLIP_CAVEAT = "BLIP-VQA was trained on COCO photos and VQA v2, so its figures on COCO photos are optimistic."
SIDE = 384
MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
START, END = 30522, 102
MAX_ANSWER_TOKENS = 20
# Merging from the fifth layer on is faster still, but changes one answer in ten.
MERGES = {7: 420, 9: 260}


def _vision(g: Graph) -> list[str]:
    key = "vision_model"
    patches = blocks.patch_embedding(g, f"{key}.embeddings.patch_embedding", SIDE, MEAN, STD)
    first = g.op("Add", g.op("Mul", g.take(patches, [0], 1), 0.0), g.tensor(f"{key}.embeddings.class_embedding"))
    x = g.op("Add", g.op("Concat", first, patches, axis=1), g.tensor(f"{key}.embeddings.position_embedding"))
    x, sizes = blocks.pre_norm_encoder(g, x, key, 577, MERGES, 1e-5, "none", fused=True)
    assert sizes
    return [g.norm(x, f"{key}.post_layernorm", 1e-5), g.reshape(g.op("Log", sizes), 0, -1)]


def _question(g: Graph) -> list[str]:
    photo, log_sizes = g.input("photo", np.float32, None, 768), g.input("log_sizes", np.float32, None)
    photo_columns = g.transpose(photo, 1, 0)

    def cross(x: str, key: str) -> str:
        # A question has few tokens and a photo many, so the key and value matrices are applied on the
        # question's side: exact, a fraction of the work, and nothing to keep per photo but its tokens.
        query = g.transpose(g.reshape(g.linear(x, f"{key}.query"), -1, 12, 64), 1, 0, 2)  # (heads, words, 64)
        probe = g.op("MatMul", query, g.tensor(f"{key}.key.weight").reshape(12, 64, 768) / 8)
        scores = g.op("Add", g.op("MatMul", g.reshape(probe, -1, 768), photo_columns), log_sizes)
        seen = g.reshape(g.op("MatMul", g.op("Softmax", scores, axis=-1), photo), 12, -1, 768)
        value = g.op("MatMul", seen, g.tensor(f"{key}.value.weight").reshape(12, 64, 768).transpose(0, 2, 1))
        return g.op("Add", g.reshape(g.transpose(value, 1, 0, 2), 1, -1, 768), g.tensor(f"{key}.value.bias"))

    return [blocks.bert_encoder(g, "text_encoder.", 12, cross=cross)]


def _decoder(g: Graph) -> list[str]:
    question = g.input("question", np.float32, 1, None, 768)

    def cross(x: str, key: str) -> str:
        keys, values = g.linear(question, f"{key}.key"), g.linear(question, f"{key}.value")
        return g.attention(g.linear(x, f"{key}.query"), keys, values, 12)

    last = g.take(blocks.bert_encoder(g, "text_decoder.bert.", 12, causal=True, cross=cross), [-1], 1)
    head = "text_decoder.cls.predictions"
    x = g.op("Gelu", g.linear(last, f"{head}.transform.dense"), approximate="none")
    x = g.norm(x, f"{head}.transform.LayerNorm", blocks.BERT_EPSILON)
    return [g.dense(x, g.tensor("text_decoder.bert.embeddings.word_embeddings.weight"), g.tensor(f"{head}.bias"))]


def _chances(
    following: Callable[[tuple[int, ...]], np.ndarray], written: tuple[int, ...], tokens: np.ndarray, mass: float
) -> np.ndarray:
    """Each candidate's probability. The decoder only goes on where likely candidates start alike."""
    column = tokens[:, len(written) - 1]
    next_token = mass * following(written)
    chances = share_first_tokens(next_token, column)
    for token in np.unique(column[(chances < next_token[column] * 0.99) & (next_token[column] > 0.02)]).tolist():
        if token != END:
            chances[column == token] = _chances(
                following, (*written, token), tokens[column == token], next_token[token]
            )
    return chances


def is_base_blip(checkpoint: HubModel) -> bool:
    config = json.loads(checkpoint.file("config.json").read_bytes())
    if config.get("model_type") != "blip":
        return False
    vision = config.get("vision_config", {})
    shape = (vision.get("hidden_size", 768), vision.get("image_size", SIDE))
    if config.get("architectures") != ["BlipForQuestionAnswering"] or shape != (768, SIDE):
        raise ModelError(f"{checkpoint.name} is a BLIP model, but not a base-size one that answers questions.")
    return True


class Blip:
    answers_briefly = True

    def __init__(self, checkpoint: HubModel = BLIP, device: str | None = None, on_disk: bool = True) -> None:
        device = choose_device(device)
        self.version = f"blip {checkpoint.version()} {EXPORT_VERSION} {device}"
        self._vision = Network("blip-vision", checkpoint, _vision, device)
        self._question = Network("blip-question", checkpoint, _question, device, small=True)
        self._decoder = Network("blip-decoder", checkpoint, _decoder, device, small=True)
        self._tokenizer = Tokenizer.from_file(str(checkpoint.file("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(512)
        self._photos = Cache("blip", 256, on_disk)
        self._tokens = lru_cache(8)(self._tokenise)

    def _tokenise(self, candidates: tuple[str, ...]) -> np.ndarray:
        rows = [encoding.ids[1 : MAX_ANSWER_TOKENS + 1] for encoding in self._tokenizer.encode_batch(list(candidates))]
        return np.array([row + [END] * (MAX_ANSWER_TOKENS + 1 - len(row)) for row in rows])

    def _encode(self, photo: Photo) -> dict[str, np.ndarray]:
        tokens, log_sizes = self._vision(pixels=photo.square(SIDE)[None])
        return {"photo": tokens[0].astype(np.float16), "log_sizes": log_sizes[0]}

    def _reply(self, seen: dict[str, np.ndarray], question: str, candidates: Sequence[str]) -> Reply:
        ids = self._tokenizer.encode(question).ids
        (states,) = self._question(ids=np.array([ids]), positions=np.arange(len(ids)), **seen)

        @cache
        def following(written: tuple[int, ...]) -> np.ndarray:
            (logits,) = self._decoder(ids=np.array([written]), positions=np.arange(len(written)), question=states)
            return softmax(logits[0, 0])

        written: tuple[int, ...] = (START,)
        confidence = 1.0
        while written[-1] != END and len(written) <= MAX_ANSWER_TOKENS:
            confidence *= float(following(written).max())
            written += (int(following(written).argmax()),)
        chances = _chances(following, (START,), self._tokens(tuple(candidates)), 1.0) if candidates else None
        return Reply(self._tokenizer.decode(list(written[1:])), confidence, chances, states[0, 0].copy())

    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        stored = self._photos.fetch(cache_key(self.version, photo.digest), lambda: self._encode(photo))
        seen = {name: value.astype(np.float32) for name, value in stored.items()}
        return parallel(lambda question: self._reply(seen, question, candidates), questions)
