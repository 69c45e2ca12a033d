"""A generator as a transformers folder, or its LoRA updates as a PEFT adapter."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.errors import counted
from parlai_empathy.export.exporter import Exporter
from parlai_empathy.export.folders import write_tokenizer, write_transformer
from parlai_empathy.files import write_json
from parlai_empathy.models import adapters
from parlai_empathy.models.encoders.tokens import special_ids

_USAGE = """from transformers import {loader}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({name!r})
model = {loader}.from_pretrained({name!r}{options})
messages = [{{"role": "user", "content": "I start a new job tomorrow."}}]
text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
inputs = tokenizer(text, add_special_tokens=False, return_tensors="pt")
[written] = model.generate(**inputs{decoding})
print(tokenizer.decode(written{start}, skip_special_tokens=True))
"""


class GeneratorExporter(Exporter):
    pipeline = "text-generation"
    formats = ("model", "adapter")

    def __init__(self, model: Any, format: str | None) -> None:
        super().__init__(model, format)
        self._network, settings = model.network, model.settings
        if self.format == "adapter":
            self.library = "peft"
            if not model.stages or not all(stage.get("lora_rank") for stage in model.stages):
                raise self.refusal(
                    "an adapter", "a stage without --lora changed the base model's own weights"
                )
            if "adapter_of" in self._network.origin:
                raise self.refusal(
                    "an adapter", "its base model is an adapter too; give --format model"
                )
        self.notes.append(
            f"It was trained on the last {counted(settings.history_size, 'turn')} of a "
            f"conversation, cut to {settings.text_truncate} tokens. transformers cuts nothing, so "
            "it may answer a longer one otherwise."
        )
        if not self._network.chat and self._network.is_causal:
            self.notes.append("Its reply is the first line of what it writes.")
        if settings.beam_block_ngram > 0 and self._network.is_causal:
            self.notes.append(
                "--beam-block-ngram is left out of its settings: transformers' own "
                "no_repeat_ngram_size also bars the n-grams of the prompt."
            )

    def usage(self, name: str) -> str:
        is_causal, is_adapter = self._network.is_causal, self.format == "adapter"
        # Beside an adapter, transformers takes the base model's precision and settings.
        decoding = "".join(f", {key}={value!r}" for key, value in self._decoding().items())
        return _USAGE.format(
            name=name,
            loader="AutoModelForCausalLM" if is_causal else "AutoModelForSeq2SeqLM",
            options=', dtype="float32"' if is_adapter else "",
            decoding=decoding if is_adapter else "",
            start='[inputs["input_ids"].shape[1] :]' if is_causal else "",
        )

    def write(self, folder: Path) -> None:
        network = self._network
        if self.format == "adapter":
            origin = network.origin
            adapters.save_lora(network.transformer, folder, origin["encoder"], origin["revision"])
        else:
            self._write_model(folder)
        start_id = getattr(network.transformer.config, "decoder_start_token_id", None)
        starts = {} if network.is_causal else {"decoder_start_token_id": start_id}
        write_json(folder / "generation_config.json", self._decoding() | starts)
        if chat := network.chat:
            settings = {**chat.description["tokens"], "chat_template": chat.description["template"]}
        else:
            end = network.tokenizer.id_to_token(network.end_id)
            settings = {"eos_token": end, "chat_template": self._lines_template()}
        settings["padding_side"] = "left" if network.is_causal else "right"
        write_tokenizer(folder, network.tokenizer, network.transformer.config, settings)

    def _write_model(self, folder: Path) -> None:
        from transformers import GenerationConfig

        transformer = self._network.transformer
        if self.model.settings.lora:
            adapters.merge_lora(transformer)
        ends = (transformer.get_input_embeddings(), transformer.get_output_embeddings())
        transformer.generation_config = GenerationConfig()  # Ours is written over it.
        # transformers 5 calls every T5 tied, and transformers 4 would then tie them.
        is_tied = ends[0].weight is ends[1].weight
        write_transformer(folder, transformer, tie_word_embeddings=is_tied)

    def _decoding(self) -> dict[str, Any]:
        """Give the model's own way to decode, in transformers' words."""
        decoding, end_id = self.model.settings.decoding(), self._network.end_id
        sampled = {"do_sample": True, "temperature": decoding.temperature}
        methods: dict[str, dict[str, Any]] = {
            "nucleus": sampled | {"top_p": decoding.topp, "top_k": 0},
            "topk": sampled | {"top_k": decoding.topk},
        }
        settings = {
            "max_new_tokens": decoding.max_tokens,
            "min_new_tokens": decoding.beam_min_length,
            "eos_token_id": end_id,
            "pad_token_id": end_id,
            **methods.get(decoding.inference, {"do_sample": False}),
        }
        if decoding.beam_size > 1:
            settings["num_beams"] = decoding.beam_size
            settings["length_penalty"] = decoding.beam_length_penalty
        if decoding.beam_block_ngram > 0 and not self._network.is_causal:
            settings["no_repeat_ngram_size"] = decoding.beam_block_ngram
        return settings

    def _lines_template(self) -> str:
        """Give a chat template that lays out a context as `Generator.context_ids` does."""
        network = self._network
        opening, closing = (
            json.dumps("".join(map(network.tokenizer.id_to_token, ids)), ensure_ascii=False)
            for ids in special_ids(network.tokenizer)
        )
        separator, end = (r'"\n"', r'"\n"') if network.is_causal else ('" | "', closing)
        lines = (
            r'(messages | map(attribute="content") | join("\n")).split("\n") | map("trim") | select'
        )
        recent = f"({lines} | list)[-{self.model.settings.history_size}:]"
        return f"{{{{ {opening} + {recent} | join({separator}) + {end} }}}}"

    def answer(self, prompts: Sequence[Prompt]) -> Sequence[Answer]:
        return self.original_answers(prompts)

    def measure(
        self, prompts: Sequence[Prompt], texts: Sequence[str]
    ) -> Sequence[Mapping[str, Tally]]:
        tallies: Sequence[Mapping[str, Tally]] = self.model.measure(prompts, texts)
        return tallies
