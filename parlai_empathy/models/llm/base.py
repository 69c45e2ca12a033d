"""What both back ends have in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError

#: Gives one prompt in ever shorter versions. A back end uses the first that fits.
Prompt = Callable[[], Iterator[str]]


#: The room for an answer in a chat, unless the user gives another.
FULL_ANSWER_TOKENS = 1024


@dataclass(frozen=True)
class Sampling:
    temperature: float
    seed: int


class Chat(str):
    """A version of a prompt that is several messages.

    As a text it is their transcript, which a model with no chat template goes on from.
    """

    #: Each message's role and content.
    turns: tuple[tuple[str, str], ...]
    sampling: Sampling | None

    def __new__(cls, turns: Sequence[tuple[str, str]], sampling: Sampling | None = None) -> Self:
        # A terminal can hand over lone surrogates, which no tokenizer or server takes.
        turns = tuple((role, text.encode("utf-8", "ignore").decode()) for role, text in turns)
        lines = [f"{role.title()}: {text}" for role, text in turns]
        chat = super().__new__(cls, "\n".join([*lines, "Assistant:"]))
        chat.turns, chat.sampling = turns, sampling
        return chat

    @classmethod
    def of(cls, text: str) -> "Chat":
        """A plain text is one message of the user's."""
        return text if isinstance(text, Chat) else cls([("user", text)])


def messages_of(text: str) -> list[dict[str, Any]]:
    """One version of a prompt, as a chat API or a chat template takes it."""
    turns = text.turns if isinstance(text, Chat) else [("user", text)]
    return [{"role": role, "content": content} for role, content in turns]


def sampling_of(text: str) -> Sampling | None:
    return text.sampling if isinstance(text, Chat) else None


@dataclass(frozen=True)
class Illustrated:
    """A prompt with images, each a data address. Only a server takes them."""

    text: Prompt
    images: tuple[str, ...]

    def __call__(self) -> Iterator[str]:
        return self.text()


@dataclass(frozen=True)
class Prefilled:
    """A prompt whose answer is begun for the model. Only a local chat model goes on from it."""

    text: Prompt
    opening: str

    def __call__(self) -> Iterator[str]:
        return self.text()


@dataclass(frozen=True)
class LLMSettings:
    #: A Hugging Face name or folder; with `url`, the server's name for the model.
    name: str
    url: str | None = None
    #: The longest prompt. None leaves it to the model.
    prompt_tokens: int | None = None
    answer_tokens: int = 100
    #: Prompts in one pass of a local model, or requests at a time to a server.
    batch_size: int = 1
    #: Count requests and tokens, and answer nothing.
    dry_run: bool = False
    max_requests: int | None = None
    timeout_seconds: float = 120.0
    #: More fields for a server's request. None removes one of ours. A local model takes only
    #: `chat_template_kwargs`.
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    #: Of a local model. None is float32 on a CPU, and the weights' own on a GPU.
    precision: str | None = None
    #: Keep a local model on the CPU.
    no_cuda: bool = False
    #: Mark a prompt that cannot be answered as `Completion.failed`, and go on. Only for a caller
    #: that then keeps it out of every figure.
    skip_failures: bool = False
    #: The environment variable with a server's key, if it is not the usual one.
    key_variable: str | None = None


@dataclass(frozen=True)
class Completion:
    text: str = ""
    #: The log-likelihood of each choice, where choices were scored in place of writing.
    scores: tuple[float, ...] = ()
    #: The prompt lost turns, examples or characters to fit.
    shortened: bool = False
    #: The answer ran into the limit on tokens.
    cut_off: bool = False
    refused: bool = False
    #: What it cost this run. A cached answer costs nothing.
    requests: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    #: Why there is no answer. Only with `LLMSettings.skip_failures`.
    failed: str | None = None
    #: All that a local model wrote, where its reasoning had to be taken out of `text`.
    with_reasoning: str | None = None

    @property
    def raw_answer(self) -> str:
        return self.with_reasoning or self.text


class PromptFailed(EmpathyError):
    """One prompt cannot be answered, though others may be."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = cause
        #: Its place among the prompts of the call, so that the caller can name the example.
        self.index = 0


def usage(completions: Sequence[Completion]) -> dict[str, int]:
    """The report's figures of cost."""
    keys = ("requests", "prompt_tokens", "answer_tokens")
    return {f"llm_{key}": sum(getattr(c, key) for c in completions) for key in keys}


#: The report's rates of trouble, and the field of a completion that each counts.
TROUBLE_KEYS = {f"llm_{key}": key for key in ("shortened", "cut_off", "refused")}


class LLM:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings

    def complete(self, prompts: Sequence[Prompt]) -> list[Completion]:
        """An answer to every prompt, in order, or else an EmpathyError."""
        raise NotImplementedError

    def score(self, prompt: Prompt, choices: Sequence[str], per_token: bool = False) -> Completion:
        """How likely each choice is as the answer: in all, or on average for one token."""
        raise EmpathyError("--llm-likelihood needs a local model: drop it, or --llm-url")

    def allow_full_answers(self, tokens: int = FULL_ANSWER_TOKENS) -> None:
        """Give answers the room that a deployed chatbot has."""
        self.settings = replace(self.settings, answer_tokens=tokens)

    def signature(self) -> dict[str, Any]:
        return {
            "text_truncate": self.settings.prompt_tokens,
            "label_truncate": self.settings.answer_tokens,
            "dry_run": self.settings.dry_run or None,
        }

    def all_reasoning(self) -> PromptFailed:
        """The failure of an answer cut off in its reasoning, which must not count as wrong."""
        tokens, setting = self._answer_limit()
        return PromptFailed(
            f"--llm {self.settings.name}: used all {tokens or 'its'} tokens before "
            f"it began to answer, as reasoning models do; raise {setting}"
        )

    def _answer_limit(self) -> tuple[int | None, str]:
        """The tokens that an answer may take, and the setting that decides it."""
        return self.settings.answer_tokens, "--label-truncate"

    def _failed(self, failure: PromptFailed, index: int) -> Completion:
        """Raise the failure of the prompt at `index`, unless failures are skipped."""
        if self.settings.skip_failures:
            return Completion(failed=failure.cause)
        failure.index = index
        raise failure


def open_llm(settings: LLMSettings) -> LLM:
    if settings.url is not None:
        from parlai_empathy.models.llm.served.server import ServedLLM

        return ServedLLM(settings)
    with progress.step(f"Loading {settings.name}"):
        from parlai_empathy.models.llm.in_process.local import LocalLLM
        from parlai_empathy.models.pretrained import ModelUnavailable

        try:
            return LocalLLM(settings)
        except ModelUnavailable as error:
            error.args = (f"{error}. If it is a server's model, also give --llm-url",)
            raise
