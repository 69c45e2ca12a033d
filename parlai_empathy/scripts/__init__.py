"""The `parlai empathy_*` commands: ParlAI's way into the commands of `cli`."""
