"""An encoder classifier as one of transformers' own, which needs no custom code.

Ours normalises the mean of the token states; theirs read the first token. One more layer bridges
that: with no queries or keys, attention is the mean, and the layer's own normalisation follows.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from parlai_empathy.core.samples import Answer, Prompt
from parlai_empathy.export.encoders import copy_with_mark, framed_length
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.export.folders import write_tokenizer, write_transformer
from parlai_empathy.models.pretrained import load_pretrained, load_tokenizer

#: The mean is scaled up until the token's own state, which the layer adds to it, is as nothing.
_MEAN_SCALE = 2.0**20
#: A vector that is scaled down by this passes through tanh unchanged.
_TANH_SCALE = 2.0**-12
#: Model-written. The folder must score it as the model does.
_PROBE = "I can't believe it, my sister is finally coming home!"
_LARGEST_GAP = 0.01


class _Layout(NamedTuple):
    """Where an architecture keeps its parts, by their names."""

    layers: str
    values: str
    attention_output: str
    head_dense: str
    head_output: str
    has_relu: bool = False


_BERT_LAYER = ("encoder.layer", "attention.self.value", "attention.output.dense")
_ROBERTA = _Layout(*_BERT_LAYER, "classifier.dense", "classifier.out_proj")
_LAYOUTS = {
    "bert": _Layout(*_BERT_LAYER, "bert.pooler.dense", "classifier"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": _Layout(
        *("transformer.layer", "attention.v_lin", "attention.out_lin"),
        *("pre_classifier", "classifier"),
        has_relu=True,
    ),
}
_USAGE = """from transformers import pipeline

classify = pipeline("text-classification", {name!r}, truncation=True)
lines = ["I start a new job tomorrow."]  # Any lines of context come first.
print(classify(" ".join(lines[-{history}:])))
"""


class ClassifierExporter(Exporter):
    pipeline = "text-classification"
    formats = ("model",)
    cost_key = "accuracy"

    def __init__(self, model: Any, format: str | None) -> None:
        super().__init__(model, format)
        if model.settings.backend != "encoder":
            raise self.refusal(
                "--backend linear", "transformers has no TF-IDF model; train with --backend encoder"
            )
        self._encoder = encoder = model.network.encoder
        if encoder.pooling == "last" and model.settings.history_size > 1:
            raise self.refusal(
                "--pooling last", "transformers cannot tell the last line; train without it"
            )
        if not encoder.recipe.is_plain:
            steps = encoder.recipe.summary().partition(":")[0]
            raise self.refusal(f"the encoder's modules ({steps})", "only mean pooling can be")
        if (kind := encoder.transformer.config.model_type) not in _LAYOUTS:
            raise self.refusal(f"a classifier over {kind}", f"choose from {', '.join(_LAYOUTS)}")
        self._layout = _LAYOUTS[kind]
        self.is_approximate = model.settings.history_size > 1
        self.notes.append(
            "The last layer only averages the tokens, with weights too large for float16: "
            "run it in float32 or bfloat16."
        )
        if self.is_approximate:
            self.notes.append(
                "One line is scored as it was in training. Lines of context get the last line's "
                "turn mark, and a text that is too long loses its end."
            )

    def usage(self, name: str) -> str:
        return _USAGE.format(name=name, history=self.model.settings.history_size)

    def write(self, folder: Path) -> None:
        from transformers import AutoModelForSequenceClassification

        network = self.model.network
        config = copy.deepcopy(self._encoder.transformer.config)
        config.num_hidden_layers += 1
        config.id2label = dict(enumerate(network.labels))
        config.label2id = {label: number for number, label in enumerate(network.labels)}
        config.problem_type = "single_label_classification"
        stock = AutoModelForSequenceClassification.from_config(config).float()
        copy_with_mark(self._encoder, stock.base_model, self._encoder.turn_marks[1].detach())
        self._add_mean(stock.base_model.get_submodule(self._layout.layers)[-1])
        self._add_head(stock)
        write_transformer(folder, stock)
        length = {"model_max_length": framed_length(self._encoder, network.limit)}
        write_tokenizer(folder, self._encoder.tokenizer, config, length)
        self._stock = load_pretrained(AutoModelForSequenceClassification, str(folder), "--out")
        self._tokenizer = load_tokenizer(str(folder), "--out")
        gap = float(
            (self._scores([_PROBE]) - self._balanced(network.scores([[_PROBE]]))).abs().max()
        )
        if not gap < _LARGEST_GAP:
            raise self.refusal("this encoder", f"transformers' scores differ by {gap:.2g}")

    def _balanced(self, scores: Tensor) -> Tensor:
        balanced: Tensor = self.model.balanced(scores, self.model.settings.class_balance)
        return balanced

    @torch.no_grad()
    def _add_mean(self, layer: nn.Module) -> None:
        for module in layer.modules():
            if isinstance(module, nn.Linear):
                _set_identity(module, 0.0)
        _set_identity(layer.get_submodule(self._layout.values), 1.0)
        _set_identity(layer.get_submodule(self._layout.attention_output), _MEAN_SCALE)

    @torch.no_grad()
    def _add_head(self, stock: Any) -> None:
        head = self.model.network.head
        dense = stock.get_submodule(self._layout.head_dense)
        weight, bias = head.weight.cpu(), self._balanced(head.bias.cpu())
        if self._layout.has_relu:
            shift = head.in_features**0.5  # No entry of a normalised vector is further from 0.
            _set_identity(dense, 1.0)
            dense.bias += shift
            # The vector's entries sum to 0, so rows that do too score it alike, shifted or not.
            weight = weight - weight.mean(dim=1, keepdim=True)
        else:
            _set_identity(dense, _TANH_SCALE)
            weight = weight / _TANH_SCALE
        output = stock.get_submodule(self._layout.head_output)
        output.load_state_dict({"weight": weight, "bias": bias})

    @torch.inference_mode()
    def _scores(self, texts: Sequence[str]) -> Tensor:
        tokens = self._tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
        logits: Tensor = self._stock(**tokens).logits
        return logits

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        labels = self.model.network.labels
        scores = self._scores([" ".join(self.model.context_of(prompt)) for prompt in prompts])
        rankings = [Answer().ranked(labels, row) for row in scores.tolist()]
        return [Answer(r.ranking[0], r.ranking, r.ranking_scores) for r in rankings]


def _set_identity(linear: Any, scale: float) -> None:
    nn.init.eye_(linear.weight).mul_(scale)
    linear.bias.zero_()
