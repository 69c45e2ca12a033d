"""Two classifiers with one face: TF-IDF with a linear SVM, and a fine-tuned encoder."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.models.encoders.encoder import TextEncoder, Tokens
from parlai_empathy.models.retrieval.ranker import Context

_TOKEN = re.compile(r"\w+|[!?]|\.{3}")
_STEM_LETTERS = 5
_MAX_FEATURES = 200_000
_SVM_C = 0.25
_CONTEXT_LINES = 2


class Classifier(nn.Module):
    """A text is its lines of context and, last, the line to be labelled."""

    def __init__(self, labels: Sequence[str], limit: int) -> None:
        super().__init__()
        self.labels = tuple(labels)
        self.limit = limit

    def description(self) -> dict[str, Any]:
        return {"labels": self.labels, "limit": self.limit}

    def scores(self, texts: Sequence[Context]) -> Tensor:
        """(texts, labels)"""
        self.eval()
        with torch.inference_mode():
            scores: Tensor = self(texts).cpu()
        return scores


class LinearClassifier(Classifier):
    def __init__(self, labels: Sequence[str], limit: int, features: Sequence[str] = ()) -> None:
        super().__init__(labels, limit)
        self._columns = {feature: column for column, feature in enumerate(features)}
        self.idf = _frozen(np.zeros(len(features)))
        self.weight = _frozen(np.zeros((len(features), len(labels))))
        self.bias = _frozen(np.zeros(len(labels)))

    def description(self) -> dict[str, Any]:
        return {**super().description(), "features": list(self._columns)}

    def _features(self, text: Context) -> list[str]:
        *context, line = text or [""]
        words = _TOKEN.findall(line.lower())[: self.limit]
        features = [*words, *map(" ".join, zip(words, words[1:], strict=False))]
        features += [f"{word[:_STEM_LETTERS]}-" for word in words if len(word) >= _STEM_LETTERS]
        for back, earlier in enumerate(reversed(context[-_CONTEXT_LINES:])):
            features += [f"{back}<{w}" for w in _TOKEN.findall(earlier.lower())[: self.limit]]
        return features

    def fit(self, texts: Sequence[Context], gold: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # Slow to import.
        from sklearn.svm import LinearSVC

        vectorizer = TfidfVectorizer(
            analyzer=self._features, min_df=2, max_features=_MAX_FEATURES, sublinear_tf=True
        )
        try:
            svm = LinearSVC(C=_SVM_C, dual=True, tol=1e-2, random_state=0)
            svm.fit(vectorizer.fit_transform(texts), gold)
        except ValueError as error:
            raise EmpathyError(
                f"{counted(len(texts), 'example is', 'examples are')} too few: they need two "
                "labels and a word in common"
            ) from error
        weight, bias = svm.coef_, svm.intercept_
        if len(svm.classes_) == 2:
            weight, bias = np.vstack([-weight, weight]), np.hstack([-bias, bias])
        seen = [self.labels.index(label) for label in svm.classes_]
        self._columns = {str(f): c for c, f in enumerate(vectorizer.get_feature_names_out())}
        self.idf = _frozen(vectorizer.idf_)
        self.weight = _frozen(np.zeros((len(self._columns), len(self.labels))))
        self.bias = _frozen(np.full(len(self.labels), -1e4))  # A label never seen never wins.
        self.weight[:, seen], self.bias[seen] = _frozen(weight.T), _frozen(bias)

    def forward(self, texts: Sequence[Context]) -> Tensor:
        idf, weight, bias = (p.cpu().numpy() for p in (self.idf, self.weight, self.bias))
        scores = np.tile(bias, (len(texts), 1))
        for row, text in enumerate(texts):
            known = [self._columns[f] for f in self._features(text) if f in self._columns]
            if known:
                columns, counts = np.unique(known, return_counts=True)
                values = (1 + np.log(counts)) * idf[columns]
                scores[row] += values @ weight[columns] / np.linalg.norm(values)
        return torch.from_numpy(scores)


class EncoderClassifier(Classifier):
    def __init__(self, labels: Sequence[str], limit: int, encoder: TextEncoder) -> None:
        super().__init__(labels, min(limit, encoder.max_tokens))
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, len(labels))

    def description(self) -> dict[str, Any]:
        return {**super().description(), "encoder": self.encoder.description()}

    def _tokens(self, text: Context) -> Tokens:
        # A line too long to fit keeps its start: a post names its subject there.
        alone = self.encoder.start_tokens(text[-1] if text else "", self.limit, is_context=True)
        if len(alone.ids) >= self.limit:
            return alone
        return self.encoder.context_tokens(text, self.limit)

    def forward(self, texts: Sequence[Context]) -> Tensor:
        vectors = self.encoder([self._tokens(text) for text in texts])
        return self.head(nn.functional.layer_norm(vectors, vectors.shape[-1:]))


def rebuild_classifier(description: dict[str, Any]) -> Classifier:
    """Of the described shape, with weights yet to be loaded."""
    labels, limit = description["labels"], description["limit"]
    if "encoder" in description:
        return EncoderClassifier(
            labels, limit, TextEncoder.from_description(description["encoder"])
        )
    return LinearClassifier(labels, limit, description["features"])


def _frozen(values: Any) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.ascontiguousarray(values)).float(), requires_grad=False)
