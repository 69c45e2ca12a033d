"""A scripted chat server and two tiny models."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHAT_TEMPLATE = (
    "{% for m in messages %}[USER] {{ m.content }} {% endfor %}"
    "{% if add_generation_prompt %}[BOT]{% endif %}"
)


class ChatServer(ThreadingHTTPServer):
    """`script(prompt)` gives the answer's text, or a dict: status, headers, body or choice."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda prompt: "joy"
        self.requests, self.keys = [], set()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        step = self.server.script(request["messages"][-1]["content"])
        if isinstance(step, str):
            step = {"choice": {"message": {"content": step}, "finish_reason": "stop"}}
        whole = {
            "model": step.get("model", "scripted"),
            "choices": [step["choice"]] if "choice" in step else [],
            "usage": {"prompt_tokens": 11, "completion_tokens": 2},
        }
        body = step.get("body", json.dumps(whole)).encode()
        self.send_response(step.get("status", 200) if self.path == "/v1/chat/completions" else 404)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (headers | step.get("headers", {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def llm_server(tmp_path, monkeypatch):
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("parlai_empathy.models.llm.served.server.FIRST_PAUSE_SECONDS", 0.001)
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tiny_llms(tmp_path_factory):
    """Folders of models with random weights, over bytes: `chat`, `plain` and `seq2seq`."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    alphabet = ["[PAD]", "[END]", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    ids = {"vocab_size": len(alphabet), "pad_token_id": 0, "eos_token_id": 1}
    torch.manual_seed(0)
    llama = hf.LlamaConfig(
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.5,
        **ids,
    )
    gpt2 = hf.GPT2Config(
        n_embd=16,
        n_layer=1,
        n_head=2,
        n_positions=256,
        initializer_range=0.5,
        bos_token_id=1,
        **ids,
    )
    t5 = hf.T5Config(
        d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=0, **ids
    )
    built = {
        "chat": hf.LlamaForCausalLM(llama),
        "plain": hf.GPT2LMHeadModel(gpt2),
        "seq2seq": hf.T5ForConditionalGeneration(t5),
    }
    folders = {}
    for name, model in built.items():
        folders[name] = str(tmp_path_factory.mktemp(name))
        model.save_pretrained(folders[name])
        hf.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            pad_token="[PAD]",
            eos_token="[END]",
            chat_template=CHAT_TEMPLATE if name == "chat" else None,
        ).save_pretrained(folders[name])
    return folders
