"""What a server's answers show without saying it: a cut prompt, or reasoning with no tag."""

#: No server's window is this small. A lower count is not one of the whole prompt.
_SMALLEST_WINDOW = 32
_MOST_LETTERS_PER_TOKEN = 6


def was_prompt_cut(prompt: str, counted_tokens: int) -> bool:
    """Whether the server counted fewer tokens than any tokenizer would make of the prompt.

    Ollama drops what is over its window with no error, and counts only what it kept.
    """
    words = len(prompt.split())
    letters = sum(map(str.isalnum, prompt))  # For scripts that are written without spaces.
    fewest_tokens = max(words, letters / _MOST_LETTERS_PER_TOKEN)
    return _SMALLEST_WINDOW <= counted_tokens < fewest_tokens


def closes_unopened_reasoning(answer: str) -> bool:
    """If so, the server's chat template opens `<think>` itself, for every prompt."""
    return "</think>" in answer and "<think>" not in answer
