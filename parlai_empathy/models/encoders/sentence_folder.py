"""Read `modules.json` and its neighbours, and refuse by name whatever cannot be honoured."""

import json
import logging
import pickle
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.encoders.sentence_modules import (
    ACTIVATIONS,
    POOLING_MODES,
    SentenceLayers,
    SentenceRecipe,
)
from parlai_empathy.models.pretrained import model_file

#: Older folders have a switch for each pooling mode. Their vectors are joined in this order.
_POOLING_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_REPLY_PROMPTS = ("document", "passage", "corpus")
#: Settings that are honoured only where they are unset, or have these values.
_TRANSFORMER_SETTINGS = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    **dict.fromkeys(("model_args", "tokenizer_args", "config_args", "processing_kwargs")),
    **dict.fromkeys(("query_length", "document_length", "query_expansion")),
}
_LAYER_SETTINGS = {
    "module_input_name": "sentence_embedding",
    "module_output_name": "sentence_embedding",
    "use_residual": None,
}
_CROSS_ENCODER = (
    "a cross-encoder, which scores two texts together and gives no vector for one; "
    "choose a bi-encoder, such as sentence-transformers/all-MiniLM-L6-v2. "
    "A retriever takes a cross-encoder as --reranker"
)

_log = logging.getLogger(__name__)


class SentenceFolder:
    """A model's folder or hub repository. One without `modules.json` has the plain recipe."""

    def __init__(
        self, name: str, flag: str, may_be_classifier: bool = False, is_bare: bool = False
    ) -> None:
        """See `TextEncoder.pretrained` for the last two."""
        self._name, self._flag = name, flag
        self._may_be_classifier = may_be_classifier or is_bare
        self._unfetched: list[str] = []
        self.recipe = SentenceRecipe()
        #: Where the transformer and its tokenizer are.
        self.subfolder = ""
        #: How the model's authors compare two vectors, if that ranks otherwise than the cosine.
        self.other_similarity: str | None = None
        self._layer_folders: list[str] = []
        try:
            self._modules = [] if is_bare else self._json("modules.json", may_be_absent=True)
            if self._modules:
                self._read_modules()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self._refusal(
                f"modules.json, or a file that it names, is not as sentence-transformers writes "
                f"it ({type(error).__name__}: {first_line(error)}); save the model again"
            ) from error

    def refuse_cross_encoder(self, config: Any) -> None:
        """From the transformer's own `config`: older cross-encoders have no `modules.json`."""
        if self._modules or self._may_be_classifier:
            return
        made_for = " ".join(getattr(config, "architectures", None) or ())
        if "ForSequenceClassification" not in made_for:
            return
        marks = ("sbert_ce_default_activation_function", "sentence_transformers")
        is_marked = any(hasattr(config, mark) for mark in marks)
        if is_marked or config.num_labels == 1 or self._name.startswith("cross-encoder/"):
            raise self._refusal(_CROSS_ENCODER)
        _log.warning(
            "%s %s: a classifier, or a cross-encoder with several labels. Its head is not used: "
            "each text is encoded alone, and its token states are averaged.",
            *(self._flag, self._name),
        )

    def warn_of_unfetched_files(self) -> None:
        if self._unfetched:
            _log.warning(
                "%s %s: the hub could not be asked for %s, so any pooling, layers or prompts "
                "named there are not used. Run once with the hub in reach, or give a folder.",
                *(self._flag, self._name, " or ".join(self._unfetched)),
            )

    def load_weights(self, layers: SentenceLayers, token_width: int) -> None:
        vectors = torch.zeros(1, len(self.recipe.pooling) * token_width)
        for layer, folder in zip(layers.layers, self._layer_folders, strict=True):
            try:
                if layer.state_dict():
                    layer.load_state_dict(self._tensors(folder))
                vectors = layer(vectors)
            except (RuntimeError, SafetensorError, pickle.UnpicklingError, EOFError) as error:
                raise self._refusal(
                    f"{folder} is damaged, or does not fit the module before it "
                    f"({first_line(error)}); save the model again"
                ) from error

    def _read_modules(self) -> None:
        settings = self._json("config_sentence_transformers.json", may_be_absent=True)
        model_type = settings.get("model_type", "SentenceTransformer")
        if model_type == "CrossEncoder":
            if self._may_be_classifier:
                return
            raise self._refusal(_CROSS_ENCODER)
        if model_type != "SentenceTransformer":
            raise self._unsupported(f"a model of type {model_type}")
        kinds = [self._kind(module["type"]) for module in self._modules]
        folders = [module["path"] for module in self._modules]
        if kinds[:2] != ["Transformer", "Pooling"]:
            raise self._unsupported(f"a model that begins with {' and '.join(kinds[:2])}")
        self.subfolder = folders[0]
        transformer = self._settings(
            self.subfolder, "sentence_bert_config.json", _TRANSFORMER_SETTINGS, may_be_absent=True
        )
        pooling = self._json(f"{folders[1]}/config.json")
        layers = []
        for kind, folder in zip(kinds[2:], folders[2:], strict=True):
            if kind != "Dropout":
                layers.append(self._layer(kind, folder))
                self._layer_folders.append(folder)
        is_normalised = bool(layers) and layers[-1]["kind"] == "Normalize"
        if is_normalised:  # Whatever takes these vectors scales them itself.
            del layers[-1], self._layer_folders[-1]
        kept_width = settings.get("truncate_dim")
        similarity = settings.get("similarity_fn_name") or "cosine"
        ranks_alike = is_normalised and not kept_width and similarity in ("dot", "euclidean")
        if similarity != "cosine" and not ranks_alike:
            self.other_similarity = similarity
        prompts = self._prompts(settings)
        self.recipe = SentenceRecipe(
            self._pooling_modes(pooling),
            layers,
            *prompts,
            pools_prompt=pooling.get("include_prompt", True) or not any(prompts),
            lower_case=bool(transformer.get("do_lower_case")),
            kept_width=_size(kept_width) if kept_width else None,
        )

    def _kind(self, class_path: str) -> str:
        kind = class_path.rpartition(".")[2]
        known = ("Transformer", "Pooling", "Dense", "LayerNorm", "Normalize", "Dropout")
        if kind not in known or not class_path.startswith("sentence_transformers."):
            raise self._unsupported(f"the module {class_path} in modules.json")
        return kind

    def _pooling_modes(self, pooling: dict[str, Any]) -> list[str]:
        switched = [mode for switch, mode in _POOLING_SWITCHES.items() if pooling.get(switch)]
        named = pooling.get("pooling_mode") or switched or "mean"
        modes = [named] if isinstance(named, str) else list(named)
        for mode in modes:
            if mode not in POOLING_MODES:
                raise self._unsupported(f"the pooling mode {mode}")
        return modes

    def _layer(self, kind: str, folder: str) -> dict[str, Any]:
        if kind not in ("Dense", "LayerNorm", "Normalize"):
            raise self._unsupported(f"a second {kind} module")
        if kind == "Normalize":
            # Nearly all have no settings, and an absent file on the hub would draw a warning.
            return {"kind": kind}
        config = self._settings(folder, "config.json", _LAYER_SETTINGS)
        if kind == "LayerNorm":
            return {"kind": kind, "outputs": _size(config["dimension"])}
        class_path = config.get("activation_function", "torch.nn.Tanh")
        activation = class_path.rpartition(".")[2]
        if activation not in ACTIVATIONS or not class_path.startswith("torch.nn."):
            raise self._unsupported(f"the activation {class_path} in {folder}")
        sizes = {"inputs": _size(config["in_features"]), "outputs": _size(config["out_features"])}
        return {"kind": kind, **sizes, "bias": config.get("bias", True), "activation": activation}

    def _prompts(self, settings: dict[str, Any]) -> tuple[str, str]:
        """A context is a query, and a reply is a document."""
        prompts = {name: text for name, text in (settings.get("prompts") or {}).items() if text}
        for_context = prompts.get("query", "")
        for_reply = next((prompts[name] for name in _REPLY_PROMPTS if name in prompts), "")
        if for_context or for_reply:
            return for_context, for_reply
        default = prompts.get(settings.get("default_prompt_name"), "")
        if prompts and not default:
            _log.warning(
                "%s %s: its prompts (%s) are not used: none is the default, query or document.",
                *(self._flag, self._name, ", ".join(prompts)),
            )
        return default, default

    def _settings(
        self, folder: str, file: str, honoured: dict[str, Any], may_be_absent: bool = False
    ) -> dict[str, Any]:
        path = str(PurePosixPath(folder, file))
        settings: dict[str, Any] = self._json(path, may_be_absent)
        for key, value in honoured.items():
            if settings.get(key) and settings[key] != value:
                raise self._unsupported(f"{key} {settings[key]} in {path}")
        return settings

    def _json(self, file: str, may_be_absent: bool = False) -> Any:
        if (path := self._find(file)) is None:
            if may_be_absent:
                return {}
            raise self._missing(file)
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise self._refusal(f"{file} is not valid JSON ({first_line(error)})") from error

    def _tensors(self, folder: str) -> dict[str, torch.Tensor]:
        if path := self._find(f"{folder}/model.safetensors"):
            return load_file(path)
        if path := self._find(f"{folder}/pytorch_model.bin"):
            self._unfetched = [file for file in self._unfetched if not file.startswith(folder)]
            return dict(torch.load(path, map_location="cpu", weights_only=True))
        raise self._missing(f"{folder}/model.safetensors")

    def _find(self, file: str) -> Path | None:
        try:
            return model_file(self._name, file)
        except ConnectionError:
            self._unfetched.append(file)
            return None

    def _missing(self, file: str) -> EmpathyError:
        return self._refusal(f"modules.json calls for {file}, which is missing; fetch all of it")

    def _unsupported(self, what: str) -> EmpathyError:
        return self._refusal(f"{what} is not supported; choose another encoder")

    def _refusal(self, reason: str) -> EmpathyError:
        return EmpathyError(f"{self._flag} {self._name}: {reason}")


def _size(value: Any) -> int:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{value!r} is not a number of dimensions")
    return value
