"""A retriever as a sentence-transformers folder."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from parlai_empathy.core.samples import Answer, Prompt
from parlai_empathy.export.encoders import copy_with_mark, framed_length
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.export.folders import write_tokenizer, write_transformer
from parlai_empathy.files import write_json

#: Later releases have moved these classes, and still know them by this name.
_MODULES = "sentence_transformers.models"
_POOLING_SWITCHES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_USAGE = """from sentence_transformers import SentenceTransformer

model = SentenceTransformer({name!r})
conversation = ["I start a new job tomorrow.", "How do you feel about it?", "A bit nervous."]
context = model.encode_query(" ".join(conversation[-{history}:]))
replies = model.encode_document(["You will do fine!", "I am sorry for your loss."])
print(model.similarity(context, replies))
"""


class RetrieverExporter(Exporter):
    library = "sentence-transformers"
    pipeline = "sentence-similarity"
    formats = ("single-encoder", "two-encoders")
    cost_key = "p@1,100"

    def __init__(self, model: Any, format: str | None) -> None:
        super().__init__(model, format)
        self._encoder = model.network.encoder
        self._is_routed = self.format == "two-encoders"
        marks = self._encoder.turn_marks.detach()
        self.is_approximate = bool(marks.any())
        self._reply_mark, self._context_mark = marks[0].clone(), marks[1:3].mean(dim=0)
        if not self._is_routed:
            self._reply_mark = self._context_mark = (self._reply_mark + self._context_mark) / 2
        self.notes += [*self._notes_on_marks(), *self._notes_on_length()]

    def _notes_on_marks(self) -> list[str]:
        if not self.is_approximate:
            return []
        kept = (
            "Replies keep theirs, and all of a context gets one. Use encode_query and "
            "encode_document, with sentence-transformers 5 or later."
            if self._is_routed
            else "Every token gets their mean; --format two-encoders keeps replies apart from "
            "contexts."
        )
        return [
            f"The format has no place for turn marks. {kept} A model that is trained with "
            "--turn-marks false exports exactly, for texts that are too short to be cut."
        ]

    def _notes_on_length(self) -> list[str]:
        settings, notes = self.model.settings, []
        if not self._is_routed:
            notes.append(
                f"Any text is cut to its last {settings.text_truncate} tokens, as a context was "
                f"in training. A reply was cut to its first {settings.label_truncate}, so a longer "
                "one gets another vector; --format two-encoders cuts each as in training."
            )
        if self._encoder.recipe.context_prompt:
            notes.append(
                f"In either format, a context of more than {settings.text_truncate} tokens loses "
                "its prompt, which it kept in training, and so gets another vector."
            )
        if notes:
            notes.append(
                "The figures here are of texts cut as in training, so they omit that cost."
            )
        return notes

    def usage(self, name: str) -> str:
        return _USAGE.format(name=name, history=self.model.settings.history_size)

    def write(self, folder: Path) -> None:
        recipe = self._encoder.recipe
        if self._is_routed:
            self._write_router(folder)
        else:
            self._write_transformer(folder, is_context=True)
        modules = [("", "Router" if self._is_routed else "Transformer"), ("1_Pooling", "Pooling")]
        self._write_pooling(folder / "1_Pooling")
        for layer, module in zip(recipe.layers, self._encoder.sentence_layers.layers, strict=True):
            modules.append((f"{len(modules)}_{layer['kind']}", layer["kind"]))
            _write_layer(folder / modules[-1][0], layer, module.state_dict())
        if not recipe.kept_width:  # The dimensions are cut after the last module.
            modules.append((f"{len(modules)}_Normalize", "Normalize"))
            (folder / modules[-1][0]).mkdir()
        listed = [
            {"idx": index, "name": str(index), "path": path, "type": f"{_MODULES}.{kind}"}
            for index, (path, kind) in enumerate(modules)
        ]
        write_json(folder / "modules.json", listed)
        settings = {
            "model_type": "SentenceTransformer",
            "prompts": {"query": recipe.context_prompt, "document": recipe.reply_prompt},
            "similarity_fn_name": "cosine",
            "truncate_dim": recipe.kept_width,
        }
        write_json(folder / "config_sentence_transformers.json", settings)
        with torch.no_grad():
            self._encoder.turn_marks[0] = self._reply_mark
            self._encoder.turn_marks[1:] = self._context_mark
        self.model.weights_changed()

    def _write_router(self, folder: Path) -> None:
        routes = {route: f"{route}_0_Transformer" for route in ("query", "document")}
        for route, subfolder in routes.items():
            self._write_transformer(folder / subfolder, is_context=route == "query")
        config = {
            "types": dict.fromkeys(routes.values(), f"{_MODULES}.Transformer"),
            "structure": {route: [subfolder] for route, subfolder in routes.items()},
            "parameters": {"default_route": "document", "allow_empty_key": True},
        }
        write_json(folder / "router_config.json", config)

    def _write_transformer(self, folder: Path, is_context: bool) -> None:
        from transformers import AutoModel

        encoder, settings, recipe = self._encoder, self.model.settings, self._encoder.recipe
        body = AutoModel.from_config(copy.deepcopy(encoder.transformer.config)).float()
        copy_with_mark(encoder, body, self._context_mark if is_context else self._reply_mark)
        write_transformer(folder, body)
        if is_context:
            length = framed_length(encoder, settings.text_truncate, recipe.context_prompt)
        else:
            length = framed_length(encoder, settings.label_truncate, recipe.reply_prompt)
        cut = {"model_max_length": length, "truncation_side": "left" if is_context else "right"}
        write_tokenizer(folder, encoder.tokenizer, body.config, cut)
        reading = {"max_seq_length": length, "do_lower_case": recipe.lower_case}
        write_json(folder / "sentence_bert_config.json", reading)

    def _write_pooling(self, folder: Path) -> None:
        recipe = self._encoder.recipe
        config: dict[str, Any] = {
            "word_embedding_dimension": self._encoder.transformer.config.hidden_size
        }
        # Every release reads the switches, but they join their vectors in one fixed order.
        if recipe.pooling == [mode for mode in _POOLING_SWITCHES if mode in recipe.pooling]:
            config |= {switch: mode in recipe.pooling for mode, switch in _POOLING_SWITCHES.items()}
        else:
            config["pooling_mode"] = recipe.pooling
        if not recipe.pools_prompt:
            config["include_prompt"] = False
        write_json(folder / "config.json", config)

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Rank the candidates alone. The folder has no pool, and encoding one takes minutes."""
        contexts = list(map(self.model.context_of, prompts))
        scores = self.model.logits(contexts, [prompt.choices for prompt in prompts])
        return [Answer().ranked(p.choices, row) for p, row in zip(prompts, scores, strict=True)]

    original_answers = answer


def _write_layer(folder: Path, layer: dict[str, Any], weights: dict[str, Tensor]) -> None:
    folder.mkdir()
    if layer["kind"] == "Normalize":
        return
    if layer["kind"] == "LayerNorm":
        config = {"dimension": layer["outputs"]}
    else:
        activation = getattr(torch.nn, layer["activation"])
        config = {
            "in_features": layer["inputs"],
            "out_features": layer["outputs"],
            "bias": layer["bias"],
            "activation_function": f"{activation.__module__}.{activation.__name__}",
        }
    write_json(folder / "config.json", config)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
