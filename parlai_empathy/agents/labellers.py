"""Find, train, load and carry the classifier of a prepend-label model."""

import functools
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from parlai.core.agents import create_agent_from_model_file
from parlai.core.message import Message
from parlai.utils import logging
from torch import Tensor

from parlai_empathy.cache import cached_file
from parlai_empathy.core.options import data_location, positive_int, split_task
from parlai_empathy.corpora import labelled
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from parlai_empathy.models.classification.classifier import (
    Classifier,
    LinearClassifier,
    rebuild_classifier,
)
from parlai_empathy.models.classification.prepend import Labeller, Prepender
from parlai_empathy.models.pretrained import load_pretrained, load_tokenizer
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.tokenizer_json import portable

CLASSIFIER = "empathy/classifier"
FOLDS = 4
LABEL_SETS = {"emotion": "situations", "topic": "topics"}

_LINEAR_FORMAT = 1  # Raise it when the linear classifier would learn something else.
_LINEAR_WORDS = 200
_BATCH = 32
_FLAG = "--labeller"


def add_prepend_flags(group: Any) -> None:
    group.add_argument(
        "--prepend",
        choices=tuple(LABEL_SETS),
        help="Put a classifier's predicted labels before the context and each candidate.",
    )
    group.add_argument(
        "--prepend-k", type=positive_int, default=1, help="How many labels: 1, 3 or 5 in the paper."
    )
    group.add_argument(
        _FLAG,
        metavar="MODEL_OR_NAME",
        help="The classifier for --prepend: a trained ParlAI classifier's model file, or a Hugging "
        "Face text classifier. Without it, a linear one is trained and cached on first use.",
    )


def load_classifier(path: Path) -> Classifier:
    checkpoint = load_checkpoint(path, CLASSIFIER)
    classifier = rebuild_classifier(checkpoint.header["classifier"])
    classifier.load_state_dict(checkpoint.part("model"))
    return classifier


def make_prepender(opt: Mapping[str, Any], carried: Labeller | None = None) -> Prepender | None:
    """`carried` came with a checkpoint; a labeller that is named takes its place."""
    kind, name, k = opt.get("prepend"), opt.get("labeller"), opt.get("prepend_k", 1)
    if not kind:
        if name:
            raise EmpathyError(f"{_FLAG} {name}: needs --prepend emotion or --prepend topic")
        return None
    if kind not in LABEL_SETS:
        raise EmpathyError(f"--prepend {kind}: choose from {', '.join(LABEL_SETS)}")
    if name:
        labeller = _named(name, bool(opt.get("no_cuda")))
    else:
        labeller = carried or _linear(kind, _examples(kind, opt))
    for other, label_set in LABEL_SETS.items():
        if other != kind and set(labeller.labels) == set(labelled.LABEL_SETS[label_set].labels):
            raise EmpathyError(f"{_FLAG} {name}: predicts {other}s, but --prepend is {kind}")
    if k > len(labeller.labels):
        raise EmpathyError(f"--prepend-k {k}: the labeller has {len(labeller.labels)} labels")
    return Prepender(kind, k, labeller)


class TrainingLabels:
    """Labels for training text that are no better than they will be in use.

    The default emotion labeller learnt ED's training situations, which the training
    conversations retell. So each of those is labelled by a copy that never saw its situation.
    """

    def __init__(self, prepender: Prepender, opt: Mapping[str, Any], is_default: bool) -> None:
        self._prepender = prepender
        self._held_out: dict[str, Labeller] = {}
        if is_default and prepender.kind == "emotion":
            examples = _examples("emotion", opt)
            # By text: some situations open two conversations.
            folds = [int(fingerprint(example.text), 16) % FOLDS for example in examples]
            pairs = list(zip(examples, folds, strict=True))
            for fold in range(FOLDS):
                labeller = _linear("emotion", [e for e, own in pairs if own != fold])
                self._held_out |= {e.conv_id: labeller for e, own in pairs if own == fold}

    def top(self, text: Context, conv_id: str | None) -> list[str]:
        labeller = self._held_out.get(conv_id or "", self._prepender.labeller)
        return labeller.top([text], self._prepender.k)[0]


def _examples(kind: str, opt: Mapping[str, Any]) -> list[labelled.LabelledText]:
    if kind == "topic":
        return labelled.topics("train", data_location(opt))
    is_sample = all(
        split_task(t)[0] == "empathy_sample" for t in (opt.get("task") or "").split(",")
    )
    return labelled.situations("train", data_location(opt), corpus="sample" if is_sample else "ed")


def _linear(kind: str, examples: Sequence[labelled.LabelledText]) -> Labeller:
    key = fingerprint([_LINEAR_FORMAT, labelled.examples_hash(examples)])

    def train(path: Path) -> None:
        logging.info(f"Training a linear {kind} labeller on {len(examples):,} texts.")
        classifier = LinearClassifier(labelled.LABEL_SETS[LABEL_SETS[kind]].labels, _LINEAR_WORDS)
        classifier.fit([e.text.split("\n") for e in examples], [e.label for e in examples])
        tensors = {f"model/{name}": tensor for name, tensor in classifier.state_dict().items()}
        header = {"classifier": classifier.description()}
        save_checkpoint(path, Checkpoint(CLASSIFIER, header, tensors))

    return cached_file(
        cache_folder("labellers", f"{kind}-{key}"),
        read=lambda path: unpack("empathy", {"model": path.read_bytes()}),
        write=train,
    )


def _named(name: str, no_cuda: bool) -> Labeller:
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
    suffixes = (
        "",
        ".opt",
        ".dict",
        ".dict.opt",
        ".dict.codecs",
        ".dict-vocab.json",
        ".dict-merges.txt",
    )
    paths = {f"model{suffix}": Path(f"{path}{suffix}") for suffix in suffixes}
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
    """Every labeller loads this way, so one from a moved checkpoint is the very same.

    Only ParlAI's own classifiers would use a GPU.
    """
    loaders: dict[str, Callable[[Path], tuple[Sequence[str], Any]]] = {
        "empathy": _load_ours,
        "parlai": functools.partial(_load_parlai, no_cuda=no_cuda),
        "huggingface": _load_hugging_face,
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, data in files.items():
            Path(folder, Path(name).name).write_bytes(data)
        return Labeller(origin, files, *loaders[origin](Path(folder)))


def _load_ours(folder: Path) -> tuple[Sequence[str], Any]:
    classifier = load_classifier(folder / "model")
    return classifier.labels, lambda texts: classifier.scores([[text] for text in texts])


def _load_parlai(folder: Path, no_cuda: bool) -> tuple[Sequence[str], Any]:
    overrides = {"dict_file": str(folder / "model.dict"), "init_model": None, "datatype": "test"}
    on_cpu = {"no_cuda": True} if no_cuda else {}
    agent = create_agent_from_model_file(str(folder / "model"), overrides | on_cpu)
    if not getattr(agent, "class_list", None):
        raise EmpathyError(f"{agent.opt['model']} is not a classifier")
    agent.model.eval()

    def scores(texts: Sequence[str]) -> Tensor:
        observed = []
        for text in texts:
            agent.reset()
            observed.append(agent.observe(Message(text=text or ".", episode_done=True)))
        batch = agent.batchify(observed)
        batch = batch.to("cuda") if agent.use_cuda else batch
        return agent.score(batch).float().cpu()[batch.valid_indices.cpu().argsort()]

    return agent.class_list, _in_batches(scores)


def _load_hugging_face(folder: Path) -> tuple[Sequence[str], Any]:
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


def _in_batches(scores: Any) -> Any:
    def all_scores(texts: Sequence[str]) -> Tensor:
        with torch.no_grad():
            return torch.cat([scores(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])

    return all_scores
