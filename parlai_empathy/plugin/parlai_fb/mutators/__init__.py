"""Imported when ParlAI looks for mutators."""

import parlai_empathy.teachers.prepend_mutator  # noqa: F401
