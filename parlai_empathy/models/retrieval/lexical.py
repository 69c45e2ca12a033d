"""Rank by shared words: TF-IDF cosine or BM25, with word statistics from the pool."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.ranker import Context, Ranking

BM25_K1 = 1.2
BM25_B = 0.75

_WORD = re.compile(r"\w+")


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


class LexicalRanker:
    def __init__(
        self,
        pool: Sequence[str],
        weighting: str = "tfidf",
        context_words: int = 100,
        reply_words: int = 100,
    ) -> None:
        self._is_bm25 = weighting == "bm25"
        self._context_words, self._reply_words = context_words, reply_words
        self._counter = CountVectorizer(analyzer=list, dtype=np.float64)
        try:
            counts = self._counter.fit_transform(_words(text)[:reply_words] for text in pool)
        except ValueError as error:
            raise EmpathyError("--pool: no reply in the pool has a word in it") from error
        self._tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
        holders = counts.getnnz(axis=0)
        self._bm25_idf = np.log(1 + (len(pool) - holders + 0.5) / (holders + 0.5))
        self._mean_length = counts.sum() / len(pool)
        self._pool = self._weigh(counts, np.asarray(counts.sum(axis=1)).ravel()).T.tocsr()

    def rank(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]], top: int
    ) -> list[Ranking]:
        queries = self._counter.transform(
            _words(" ".join(context))[-self._context_words :] for context in contexts
        )
        queries = queries.sign() if self._is_bm25 else self._tfidf.transform(queries)
        distinct = dict.fromkeys(text for texts in candidates for text in texts)
        columns = {text: column for column, text in enumerate(distinct)}
        scores = np.zeros((len(contexts), 0))
        if columns:
            words = [_words(text)[: self._reply_words] for text in columns]
            lengths = np.array([len(of_reply) for of_reply in words])
            scores = (queries @ self._weigh(self._counter.transform(words), lengths).T).toarray()
        return [
            Ranking(
                scores[row, [columns[text] for text in texts]].tolist(),
                self._search(queries[row], top) if top else [],
            )
            for row, texts in enumerate(candidates)
        ]

    def _search(self, query: Any, top: int) -> list[int]:
        scores = (query @ self._pool).toarray().ravel()
        top = min(top, len(scores))
        good_enough = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
        order = np.argsort(-scores[good_enough], kind="stable")[:top]
        return [int(index) for index in good_enough[order]]

    def _weigh(self, counts: Any, lengths: Any) -> Any:
        if not self._is_bm25:
            return self._tfidf.transform(counts)
        weights = counts.copy()
        relative_length = np.repeat(lengths, np.diff(counts.indptr)) / self._mean_length
        saturation = counts.data + BM25_K1 * (1 - BM25_B + BM25_B * relative_length)
        weights.data = self._bm25_idf[counts.indices] * counts.data * (BM25_K1 + 1) / saturation
        return weights
