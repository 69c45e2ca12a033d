"""Large language models, local or served: prompts in, parsed answers out."""
