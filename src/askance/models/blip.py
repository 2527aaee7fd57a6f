"""BLIP-VQA, the default answerer."""

import json
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import numpy as np
from tokenizers import Tokenizer

from askance.errors import ModelError
from askance.inputs.photos import Photo
from askance.models import blocks
from askance.models.blocks import HEAD_WIDTH, HEADS, LAYERS, WIDTH
from askance.models.replies import Reply, share_first_tokens, softmax
from askance.runtime.cache import Arrays, Cache, cache_key
from askance.runtime.devices import choose_device
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import EXPORT_VERSION, Network
from askance.runtime.threads import parallel

BLIP = HubModel("Salesforce/blip-vqa-base", "787b3d35d57e49572baabd22884b3d5a05acf072")
BLIP_CAVEAT = "BLIP-VQA was trained on COCO photos and VQA v2, so its figures on COCO photos are optimistic."
SIDE = 384
PHOTO_TOKENS = blocks.patch_count(SIDE) + 1  # with the class token
START_TOKEN = 30522
END_TOKEN = 102
MAX_QUESTION_TOKENS = 512  # BERT has no more positions
MAX_ANSWER_TOKENS = 20
# Merging from the fifth layer on is faster still, but changes one answer in ten.
VISION = blocks.Tower(epsilon=1e-5, gelu="none", merges={7: 420, 9: 260}, one_qkv=True)
# Candidates that share a token less likely than this split it evenly, which saves a pass of the decoder.
MIN_BRANCH_PROBABILITY = 0.02
WHOLE_SHARE = 0.99  # a candidate with this much of its token's probability has the token to itself
PHOTOS_IN_MEMORY = 256
PROBES_IN_MEMORY = 4096
CANDIDATE_LISTS_IN_MEMORY = 8

Prefix = tuple[int, ...]  # an answer's tokens so far


def _vision(g: Graph) -> list[str]:
    key = "vision_model"
    patches = blocks.patch_embedding(g, f"{key}.embeddings.patch_embedding", SIDE, blocks.CLIP_MEAN, blocks.CLIP_STD)
    x = blocks.with_class_token(g, patches, g.tensor(f"{key}.embeddings.class_embedding"))
    x = g.op("Add", x, g.tensor(f"{key}.embeddings.position_embedding"))
    x, sizes = blocks.pre_norm_encoder(g, x, key, VISION, PHOTO_TOKENS)
    assert sizes
    tokens = g.norm(x, f"{key}.post_layernorm", VISION.epsilon)
    log_sizes = g.reshape(g.op("Log", sizes), 0, -1)
    return [tokens, log_sizes]


def _question(g: Graph) -> list[str]:
    photo = g.input("photo", np.float32, None, WIDTH)
    log_sizes = g.input("log_sizes", np.float32, None)
    photo_columns = g.transpose(photo, 1, 0)

    def cross(x: str, key: str) -> str:
        # A question has few tokens and a photo many, so the key and value matrices are applied on the
        # question's side: exact, a fraction of the work, and nothing to keep per photo but its tokens.
        key_weight = g.tensor(f"{key}.key.weight").reshape(HEADS, HEAD_WIDTH, WIDTH)
        value_weight = g.tensor(f"{key}.value.weight").reshape(HEADS, HEAD_WIDTH, WIDTH)
        query = g.reshape(g.linear(x, f"{key}.query"), -1, HEADS, HEAD_WIDTH)
        query = g.transpose(query, 1, 0, 2)  # (heads, words, head width)
        query = g.op("MatMul", query, key_weight / HEAD_WIDTH**0.5)  # (heads, words, width)
        scores = g.op("MatMul", g.reshape(query, -1, WIDTH), photo_columns)
        weights = g.op("Softmax", g.op("Add", scores, log_sizes), axis=-1)
        attended = g.reshape(g.op("MatMul", weights, photo), HEADS, -1, WIDTH)
        value = g.op("MatMul", attended, value_weight.transpose(0, 2, 1))
        value = g.reshape(g.transpose(value, 1, 0, 2), 1, -1, WIDTH)
        return g.op("Add", value, g.tensor(f"{key}.value.bias"))

    return [blocks.bert_encoder(g, "text_encoder.", LAYERS, cross=cross)]


def _decoder(g: Graph) -> list[str]:
    question = g.input("question", np.float32, 1, None, WIDTH)

    def cross(x: str, key: str) -> str:
        keys = g.linear(question, f"{key}.key")
        values = g.linear(question, f"{key}.value")
        query = g.linear(x, f"{key}.query")
        return g.attention(query, keys, values, HEADS)

    states = blocks.bert_encoder(g, "text_decoder.bert.", LAYERS, causal=True, cross=cross)
    last = g.take(states, [-1], axis=1)
    head = "text_decoder.cls.predictions"
    x = g.op("Gelu", g.linear(last, f"{head}.transform.dense"), approximate="none")
    x = g.norm(x, f"{head}.transform.LayerNorm", blocks.BERT_EPSILON)
    return [g.dense(x, g.tensor("text_decoder.bert.embeddings.word_embeddings.weight"), g.tensor(f"{head}.bias"))]


def _candidate_probabilities(
    predict: Callable[[Prefix], np.ndarray], prefix: Prefix, prefix_probability: float, candidates: np.ndarray
) -> np.ndarray:
    """`candidates` are rows of tokens. The decoder only goes on where likely candidates start alike."""
    tokens = candidates[:, len(prefix) - 1]
    by_token = prefix_probability * predict(prefix)
    probabilities = share_first_tokens(by_token, tokens)
    shared = probabilities < by_token[tokens] * WHOLE_SHARE
    likely = by_token[tokens] > MIN_BRANCH_PROBABILITY
    for token in np.unique(tokens[shared & likely]).tolist():
        if token != END_TOKEN:
            rows = tokens == token
            probabilities[rows] = _candidate_probabilities(predict, (*prefix, token), by_token[token], candidates[rows])
    return probabilities


def is_base_blip(hub_model: HubModel) -> bool:
    config = json.loads(hub_model.file("config.json").read_bytes())
    if config.get("model_type") != "blip":
        return False
    vision = config.get("vision_config", {})
    is_base_size = vision.get("hidden_size", WIDTH) == WIDTH and vision.get("image_size", SIDE) == SIDE
    if config.get("architectures") != ["BlipForQuestionAnswering"] or not is_base_size:
        raise ModelError(f"{hub_model.name} is a BLIP model, but not a base-size one that answers questions.")
    return True


class Blip:
    answers_briefly = True

    def __init__(self, hub_model: HubModel = BLIP, device: str | None = None, on_disk: bool = True) -> None:
        device = choose_device(device)
        self.version = f"blip {hub_model.version()} {EXPORT_VERSION} {device}"
        self._vision = Network("blip-vision", hub_model, _vision, device, batched="pixels")
        self._question = Network("blip-question", hub_model, _question, device, most_threads=1)
        self._decoder = Network("blip-decoder", hub_model, _decoder, device, most_threads=1)
        self.networks = (self._vision, self._question, self._decoder)
        self._tokenizer = Tokenizer.from_file(str(hub_model.file("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_QUESTION_TOKENS)
        self._features = Cache("blip", PHOTOS_IN_MEMORY, on_disk)
        self._probes = Cache("probes", PROBES_IN_MEMORY, on_disk)
        self._candidate_tokens = lru_cache(CANDIDATE_LISTS_IN_MEMORY)(self._tokenise)

    def _tokenise(self, candidates: tuple[str, ...]) -> np.ndarray:
        """Rows without the tokenizer's opening token, each padded with at least one END_TOKEN."""
        rows = [encoding.ids[1 : MAX_ANSWER_TOKENS + 1] for encoding in self._tokenizer.encode_batch(list(candidates))]
        return np.array([row + [END_TOKEN] * (MAX_ANSWER_TOKENS + 1 - len(row)) for row in rows])

    def _encode(self, photo: Photo) -> Arrays:
        tokens, log_sizes = self._vision(pixels=photo.square(SIDE)[None])
        return {"photo": tokens[0].astype(np.float16), "log_sizes": log_sizes[0]}

    def features_of(self, photo: Photo) -> Arrays:
        stored = self._features.fetch(cache_key(self.version, photo.digest), lambda: self._encode(photo))
        return {name: value.astype(np.float32) for name, value in stored.items()}

    def _read(self, features: Arrays, question: str) -> np.ndarray:
        ids = self._tokenizer.encode(question).ids
        return self._question(ids=np.array([ids]), positions=np.arange(len(ids)), **features)[0]

    def _next_token(self, states: np.ndarray, prefix: Prefix) -> np.ndarray:
        """Its probabilities."""
        (logits,) = self._decoder(ids=np.array([prefix]), positions=np.arange(len(prefix)), question=states)
        return softmax(logits[0, 0])

    def _reply(self, features: Arrays, question: str, candidates: Sequence[str]) -> Reply:
        states = self._read(features, question)
        predict = cache(partial(self._next_token, states))
        prefix: Prefix = (START_TOKEN,)
        confidence = 1.0
        while prefix[-1] != END_TOKEN and len(prefix) <= MAX_ANSWER_TOKENS:
            by_token = predict(prefix)
            confidence *= float(by_token.max())
            prefix += (int(by_token.argmax()),)
        answer = self._tokenizer.decode(list(prefix[1:]))

        probabilities = None
        if candidates:
            tokens = self._candidate_tokens(tuple(candidates))
            probabilities = _candidate_probabilities(predict, (START_TOKEN,), 1.0, tokens)
        return Reply(answer, confidence, probabilities, fused=states[0, 0].copy())

    def first_word(self, photo: Photo, question: str, candidates: Sequence[str]) -> np.ndarray:
        """The probability that the answer starts with each candidate's first token, from one pass of the decoder."""

        def probe() -> Arrays:
            by_token = self._next_token(self._read(self.features_of(photo), question), (START_TOKEN,))
            return {"shares": by_token[self._candidate_tokens(tuple(candidates))[:, 0]]}

        return self._probes.fetch(cache_key(self.version, photo.digest, question, *candidates), probe)["shares"]

    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        features = self.features_of(photo)
        return parallel(lambda question: self._reply(features, question, candidates), questions)
