"""What the learned rater sees of a reply: sentence vectors, and a few readable measures.

No feature uses a reference reply, or case and spacing, which give a system away.
"""

import logging
import math
import re
from collections.abc import Sequence

import numpy as np
import torch

from parlai_empathy import progress
from parlai_empathy.cache import cached_value
from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.metrics.languages import could_be_english
from parlai_empathy.metrics.tone import NEGATIVE, POSITIVE, VALENCE, reply_tone
from parlai_empathy.models.checkpoint import load_tensors, save_tensors, tensors_hash
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.hardware import choose_device
from parlai_empathy.ratings.judge.base import listener_turns
from parlai_empathy.ratings.judge.ready_rater import ReadyRater
from parlai_empathy.ratings.rating_set import RatedText

MEASURES = (
    *("like_last_turn", "like_speaker", "like_own_turns", "same_emotion", "same_valence"),
    *("fitting_tone", "emotional", "log_words", "very_short", "asks", "distinct_words"),
    *("shared_words", "copied_pairs", "first_person", "second_person"),
)

_MAX_TOKENS = 128
_TEXTS_AT_ONCE = 256
_SIGNS = {POSITIVE: 1.0, NEGATIVE: -1.0}
_FIRST_PERSON = {"i", "me", "my", "mine", "myself"}
_SECOND_PERSON = {"you", "your", "yours", "yourself"}

_log = logging.getLogger(__name__)


class Features:
    """A row is the MEASURES, the reply's vector, and its product with the speaker's.

    With `ready`, it ends with the log-odds of that rater's score for each of its ASPECTS.
    """

    def __init__(
        self,
        encoder: str,
        no_cuda: bool = False,
        is_bare: bool = False,
        ready: ReadyRater | None = None,
    ) -> None:
        """`is_bare` takes the mean of the token states, whatever modules the encoder names."""
        device = choose_device(allow_cuda=not no_cuda)
        self._encoder = TextEncoder.pretrained(encoder, is_bare=is_bare).to(device).eval()
        self.name, self.is_bare, self.ready = encoder, is_bare, ready
        self._has_warned = False
        self.weights_hash = tensors_hash(self._encoder.state_dict())
        self._vectors: dict[str, np.ndarray] = {}
        feelings = [f"I feel {emotion}." for emotion in ED_EMOTIONS]
        self._embed(feelings)
        emotions = np.stack([self._vectors[feeling] for feeling in feelings])
        self._any_emotion = emotions.mean(axis=0)
        self._emotions = emotions - self._any_emotion  # (32, width)
        signs = np.array([_SIGNS.get(VALENCE[emotion], 0.0) for emotion in ED_EMOTIONS])
        self._valence = emotions[signs > 0].mean(axis=0) - emotions[signs < 0].mean(axis=0)

    def __call__(self, texts: Sequence[RatedText]) -> np.ndarray:
        """A whole conversation gets the mean of its listener's turns."""
        lines = [line for text in texts for line in (*text.context, text.reply or "")]
        if not self._has_warned and not could_be_english(lines):
            self._has_warned = True
            _log.warning("The learned rater's measures are for English, and these texts are not.")
        self._embed(lines)
        rows = np.stack(
            [np.mean([self._row(*turn) for turn in listener_turns(text)], axis=0) for text in texts]
        )
        return np.hstack([rows, self.ready.log_odds(texts)]) if self.ready else rows

    def _row(self, context: Sequence[str], reply: str) -> np.ndarray:
        vector = self._vectors[reply]
        heard = [self._vectors[line] for line in context[::-2]] or [np.zeros_like(vector)]
        speaker = _unit(np.mean(heard, axis=0))
        mood = math.tanh(10 * speaker @ self._valence)
        words, earlier = _words(reply), _words(" ".join(context))
        count = max(1, len(words))
        measures = {
            "like_last_turn": vector @ heard[0],
            "like_speaker": vector @ speaker,
            "like_own_turns": max(
                (vector @ self._vectors[t] for t in context[-2::-2]), default=0.0
            ),
            "same_emotion": _unit(self._emotions @ vector) @ _unit(self._emotions @ speaker),
            "same_valence": mood * math.tanh(10 * vector @ self._valence),
            "fitting_tone": mood * _SIGNS.get(reply_tone(reply) or "", 0.0),
            "emotional": vector @ self._any_emotion,
            "log_words": math.log1p(len(words)),
            "very_short": 1 / count,
            "asks": "?" in reply,
            "distinct_words": len(set(words)) / count,
            "shared_words": len({word for word in words if len(word) > 3} & set(earlier)) / count,
            "copied_pairs": len(_pairs(words) & _pairs(earlier)) / count,
            "first_person": sum(word in _FIRST_PERSON for word in words) / count,
            "second_person": sum(word in _SECOND_PERSON for word in words) / count,
        }
        product = vector * speaker * math.sqrt(len(vector))
        return np.concatenate([[float(measures[name]) for name in MEASURES], vector, product])

    def _embed(self, texts: Sequence[str]) -> None:
        """Vectors are cached by the list that they were made for, so a second fit is quick."""
        wanted = sorted(set(texts))
        if self._vectors.keys() >= set(wanted):
            return
        key = fingerprint([self.weights_hash, _MAX_TOKENS, wanted])
        vectors = cached_value(
            cache_folder("rater", f"{key}.safetensors"),
            read=lambda path: load_tensors(path)[0]["vectors"],
            make=lambda: self._encode(wanted),
            write=lambda path, made: save_tensors(path, {"vectors": made}),
            noun="the vectors",
        )
        self._vectors.update(zip(wanted, vectors.numpy(), strict=True))

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> torch.Tensor:
        limit = min(_MAX_TOKENS, self._encoder.max_tokens)
        tokens = [self._encoder.reply_tokens(text.lower(), limit) for text in texts]
        starts = range(0, len(tokens), _TEXTS_AT_ONCE)
        parts = [
            self._encoder(tokens[start : start + _TEXTS_AT_ONCE]).cpu()
            for start in progress.track(starts, "Encoding the texts", unit="batches")
        ]
        return torch.nn.functional.normalize(torch.cat(parts), dim=1)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _pairs(words: Sequence[str]) -> set[tuple[str, str]]:
    return set(zip(words, words[1:], strict=False))
