"""Question dissimilarity: a photo's negatives are the questions least like its own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from askance.errors import AskanceError, needs_extra
from askance.library.neighbours import unit
from askance.questions import lexicon
from askance.relevance.corpus import Corpus
from askance.relevance.recipes import Mined, Recipe, original_row
from askance.relevance.tagger import tagger

CANDIDATES = 300  # each photo picks from a sample, or the same few odd questions would be everyone's negatives
VECTOR_WIDTH = 100
KEYWORD_TAGS = ("NN", "VB", "JJ")  # nouns, verbs and adjectives, as published


def _question_vectors(questions: list[str], training: list[int], method: str) -> np.ndarray:
    # The other methods work without gensim, which is slow to load.
    with needs_extra("research", "This method"):
        from gensim.models import Doc2Vec, Word2Vec
        from gensim.models.doc2vec import TaggedDocument

    tagged = [tagger().tag(question) for question in questions]
    sentences = [[word.text for word in words] for words in tagged]
    options = {"vector_size": VECTOR_WIDTH, "min_count": 1, "workers": 1, "seed": 0}
    if method == "doc2vec":
        model = Doc2Vec([TaggedDocument(sentences[n], [n]) for n in training], dm=0, **options)
        return unit(np.array([model.infer_vector(sentence) for sentence in sentences]))

    word_vectors = Word2Vec([sentences[n] for n in training], sg=1, **options).wv
    vectors = []
    for words in tagged:
        keywords = [word.text for word in words if word.tag.startswith(KEYWORD_TAGS)]
        keywords = [word for word in keywords if word not in lexicon.AUXILIARIES]
        vectors.append(word_vectors.get_mean_vector(keywords) if keywords else np.zeros(VECTOR_WIDTH, np.float32))
    return unit(np.array(vectors))


def _by_split(corpus: Corpus, by_photo: dict[int, set[int]]) -> dict[str, np.ndarray]:
    by_split: dict[str, set[int]] = defaultdict(set)
    for photo, questions in by_photo.items():
        by_split[corpus.splits[photo]] |= questions
    return {split: np.array(sorted(questions), int) for split, questions in by_split.items()}


def dissimilar_rows(corpus: Corpus, recipe: Recipe) -> Iterator[Mined]:
    texts = list(dict.fromkeys(asked.question for asked in corpus.questions))
    index = {text: n for n, text in enumerate(texts)}
    by_photo = defaultdict(set)
    for asked in corpus.questions:
        by_photo[asked.photo].add(index[asked.question])
    by_split = _by_split(corpus, by_photo)
    if "train" not in by_split:
        raise AskanceError("There are no training questions to learn question vectors from.")
    vectors = _question_vectors(texts, by_split["train"].tolist(), recipe.method)

    # Balanced, a question may be a negative as many times as it is a positive.
    uses_left = np.bincount([n for questions in by_photo.values() for n in questions])
    generator = np.random.default_rng(0)
    for photo, questions in by_photo.items():
        own = sorted(questions)
        pool = by_split[corpus.splits[photo]]
        sample = generator.choice(pool, min(CANDIDATES, len(pool)), replace=False)
        candidates = np.setdiff1d(sample, own)
        candidates = candidates[vectors[candidates].any(1)]  # a question with no known keyword has no direction
        if recipe.balanced:
            candidates = candidates[uses_left[candidates] > 0]
        cosines = (vectors[candidates] @ vectors[own].T).max(1)
        for n in own:
            yield original_row(photo, texts[n])
        wanted = len(own) if recipe.balanced else recipe.negatives
        for n in cosines.argsort()[:wanted]:
            uses_left[candidates[n]] -= 1
            evidence = f"cosine to this photo's own questions is at most {cosines[n]:.2f}"
            question = texts[candidates[n]]
            yield Mined(photo, question, relevant=False, order=1, premise="", evidence=evidence, origin=photo)
