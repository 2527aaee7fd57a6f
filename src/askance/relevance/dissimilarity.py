"""Question dissimilarity: a photo's negatives are the questions least like its own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from gensim.models import Doc2Vec, Word2Vec
from gensim.models.doc2vec import TaggedDocument

from askance.errors import AskanceError
from askance.library.neighbours import unit
from askance.questions import lexicon
from askance.questions.tagger import tagger
from askance.relevance.corpus import Corpus
from askance.relevance.mining import Mined, Recipe

POOL = 300  # each photo picks from a sample, or the same few odd questions would be everyone's negatives


def _question_vectors(questions: list[str], training: list[int], method: str) -> np.ndarray:
    tagged = [tagger().tag(question) for question in questions]
    texts, settings = [[word.text for word in words] for words in tagged], {"min_count": 1, "workers": 1, "seed": 0}
    if method == "doc2vec":
        model = Doc2Vec([TaggedDocument(texts[n], [n]) for n in training], vector_size=100, dm=0, **settings)
        return unit(np.array([model.infer_vector(text) for text in texts]))
    known = Word2Vec([texts[n] for n in training], vector_size=100, sg=1, **settings).wv
    keywords = [
        [w.text for w in words if w.tag.startswith(("NN", "VB", "JJ")) and w.text not in lexicon.AUXILIARIES]
        for words in tagged
    ]
    return unit(np.array([known.get_mean_vector(words) if words else np.zeros(100, np.float32) for words in keywords]))


def dissimilar_rows(corpus: Corpus, recipe: Recipe) -> Iterator[Mined]:
    origins = {asked.question: asked.photo for asked in corpus.questions}
    questions, own = list(origins), defaultdict(set)
    index = {question: n for n, question in enumerate(questions)}
    for asked in corpus.questions:
        own[asked.photo].add(index[asked.question])
    pools = {
        split: np.array(sorted({n for photo, some in own.items() if corpus.splits[photo] == split for n in some}), int)
        for split in np.unique(corpus.splits)
    }
    if not len(pools.get("train", ())):
        raise AskanceError("There are no training questions to learn question vectors from.")
    vectors, generator = _question_vectors(questions, pools["train"].tolist(), recipe.method), np.random.default_rng(0)
    uses = np.zeros(len(questions), int)  # how many more times each question may be a negative
    np.add.at(uses, [n for some in own.values() for n in some], 1)
    for photo, mine in own.items():
        pool = pools[corpus.splits[photo]]
        sample = np.setdiff1d(generator.choice(pool, min(POOL, len(pool)), replace=False), list(mine))
        sample = sample[vectors[sample].any(1) & ((uses[sample] > 0) | (not recipe.balanced))]
        likeness = (vectors[sample] @ vectors[sorted(mine)].T).max(1)
        for n in sorted(mine):
            yield Mined(photo, questions[n], True, 1, "", "asked of this photo", photo)
        for n in likeness.argsort()[: len(mine) if recipe.balanced else recipe.negatives]:
            uses[sample[n]] -= 1
            evidence = f"cosine to this photo's own questions is at most {likeness[n]:.2f}"
            yield Mined(photo, questions[sample[n]], False, 1, "", evidence, photo)
