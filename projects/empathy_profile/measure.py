"""Measure every part of the profile. Writes results.md, and the sentences that reports show."""

from pathlib import Path

import behaviours
import mechanisms
import numpy as np
import rater
import swaps

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.registry import PROFILE_METRICS
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.files import write_json
from parlai_empathy.metrics.profile import AGREEMENT_FILE, DEFAULT_ENCODER
from parlai_empathy.models.profile.profiler import profiler_for


def behaviour_sentence(areas):
    where = f"the mean of {len(areas)} corpora" if len(areas) > 1 else "one corpus"
    return (
        f"AUC {np.mean(areas):.2f} against people's nearest label ({where} that it was not fitted "
        "on); 0.5 is chance."
    )


def main():
    location = DataLocation.of()
    profilers = {
        "corpora": profiler_for(location, "corpora", DEFAULT_ENCODER),
        "examples": profiler_for(location, "examples", DEFAULT_ENCODER),
        "words": profiler_for(location, "auto", "none"),
    }
    full = profilers["corpora"]
    signatures = [f"- `{name}`: `{full.part(name).signature}`" for name in PROFILE_METRICS]
    left_out, areas = behaviours.each_corpus_left_out(profilers)
    agreement = {
        version: {key: behaviour_sentence(own) for key, own in by_key.items()}
        for version, by_key in areas.items()
    }
    tables = [left_out, behaviours.against_a_models_ratings(location)]
    for measure in (mechanisms.measure, swaps.caught, rater.measure):
        text, sentences = measure(full)
        tables.append(text)
        agreement["corpora"] |= sentences
    tables.append(swaps.gaming(full))
    opening = "Written by `measure.py`. Brackets hold 95% intervals over conversations or posts."
    page = [opening, "\n".join(signatures), *tables]
    replace_section(Path(__file__).parent, "Agreement with people (measure.py)", "\n\n".join(page))
    write_json(AGREEMENT_FILE, agreement)


if __name__ == "__main__":
    main()
