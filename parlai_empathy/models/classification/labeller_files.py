"""Load a labeller from its files, which a prepend-label model carries within its own."""

import functools
import json
import pkgutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from parlai_empathy.errors import INSTALL_PARLAI, EmpathyError, first_line
from parlai_empathy.models.checkpoint import load_checkpoint
from parlai_empathy.models.classification.classifier import Classifier, rebuild_classifier
from parlai_empathy.models.classification.prepend import Labeller
from parlai_empathy.models.pretrained import load_pretrained, load_tokenizer
from parlai_empathy.models.tokenizer_json import portable

CLASSIFIER = "empathy/classifier"
#: Gives (texts, labels).
Scorer = Callable[[Sequence[str]], Tensor]

_BATCH = 32
_FLAG = "--labeller"
_PARLAI_LOADER = "parlai_empathy.agents.labellers:load_parlai_classifier"
_PARLAI_SUFFIXES = (
    *("", ".opt", ".dict", ".dict.opt"),
    *(".dict.codecs", ".dict-vocab.json", ".dict-merges.txt"),
)


def load_classifier(path: Path) -> Classifier:
    """Load the network of a trained `empathy/classifier`."""
    checkpoint = load_checkpoint(path, CLASSIFIER)
    classifier = rebuild_classifier(checkpoint.header["classifier"])
    classifier.load_state_dict(checkpoint.part("model"))
    return classifier


def load_labeller(name: str, no_cuda: bool) -> Labeller:
    """Load a model file of ours or of ParlAI's, or a Hugging Face classifier."""
    path = Path(name).expanduser()
    if not path.is_file():
        return unpack("huggingface", _hugging_face_files(name))
    try:
        model = json.loads(Path(f"{path}.opt").read_text(encoding="utf-8"))["model"]
    except (OSError, ValueError, KeyError, TypeError):
        model = CLASSIFIER  # Ours load without their options.
    if model.startswith("empathy/"):
        load_checkpoint(path, CLASSIFIER)  # So that a complaint names the user's own file.
        return unpack("empathy", {"model": path.read_bytes()})
    paths = {f"model{suffix}": Path(f"{path}{suffix}") for suffix in _PARLAI_SUFFIXES}
    try:
        files = {key: file.read_bytes() for key, file in paths.items() if file.is_file()}
        return unpack("parlai", files, no_cuda)
    except Exception as error:  # Whatever another agent raises when it cannot load.
        raise EmpathyError(f"{_FLAG} {name}: cannot label: {first_line(error)}") from error


def _hugging_face_files(name: str) -> dict[str, bytes]:
    from transformers import AutoConfig, AutoModelForSequenceClassification

    config = load_pretrained(AutoConfig, name, _FLAG)
    made_for = getattr(config, "architectures", None) or ["model"]
    if not made_for[0].endswith("ForSequenceClassification"):
        raise EmpathyError(f"{_FLAG} {name}: a {made_for[0]}, not a text classifier")
    if config.num_labels < 2:
        raise EmpathyError(f"{_FLAG} {name}: gives one score, as a cross-encoder does, not labels")
    with tempfile.TemporaryDirectory() as folder:
        load_pretrained(AutoModelForSequenceClassification, name, _FLAG).save_pretrained(folder)
        load_tokenizer(name, _FLAG).save_pretrained(folder)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def unpack(origin: str, files: Mapping[str, bytes], no_cuda: bool = False) -> Labeller:
    """Make a labeller of its files. All load this way, so a carried one is the very same.

    Only ParlAI's own classifiers would use a GPU.
    """
    loaders: dict[str, Callable[[Path], tuple[Sequence[str], Scorer]]] = {
        "empathy": _load_ours,
        "parlai": functools.partial(_load_parlai, no_cuda=no_cuda),
        "huggingface": _load_hugging_face,
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, data in files.items():
            Path(folder, Path(name).name).write_bytes(data)
        return Labeller(origin, files, *loaders[origin](Path(folder)))


def _load_ours(folder: Path) -> tuple[Sequence[str], Scorer]:
    classifier = load_classifier(folder / "model")
    return classifier.labels, lambda texts: classifier.scores([[text] for text in texts])


def _load_parlai(folder: Path, no_cuda: bool) -> tuple[Sequence[str], Scorer]:
    try:
        load = pkgutil.resolve_name(_PARLAI_LOADER)
    except ModuleNotFoundError as error:
        raise EmpathyError(
            f"the labeller is one of ParlAI's classifiers, and {error.name} is not installed; "
            f"give another {_FLAG}, or run {INSTALL_PARLAI}"
        ) from error
    labels, scores = load(folder / "model", no_cuda)
    return labels, _in_batches(scores)


def _load_hugging_face(folder: Path) -> tuple[Sequence[str], Scorer]:
    from transformers import AutoModelForSequenceClassification

    model = load_pretrained(AutoModelForSequenceClassification, str(folder), _FLAG).float().eval()
    saved = folder / "tokenizer.json"
    if saved.is_file():
        saved.write_text(portable(saved.read_text(encoding="utf-8")), encoding="utf-8")
    tokenizer = load_tokenizer(str(folder), _FLAG)
    tokenizer.truncation_side = "left"
    limit = min(256, getattr(model.config, "max_position_embeddings", 258) - 2)

    def scores(texts: Sequence[str]) -> Tensor:
        texts = [text.encode("utf-8", "ignore").decode() for text in texts]
        given = tokenizer(
            texts, padding=True, truncation=True, max_length=limit, return_tensors="pt"
        )
        return model(input_ids=given["input_ids"], attention_mask=given["attention_mask"]).logits

    labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
    return labels, _in_batches(scores)


def _in_batches(scores: Scorer) -> Scorer:
    def all_scores(texts: Sequence[str]) -> Tensor:
        with torch.no_grad():
            return torch.cat([scores(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])

    return all_scores
