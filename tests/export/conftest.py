import pytest

from parlai_empathy.cli.program import main
from parlai_empathy.core import registry


@pytest.fixture
def export(capsys):
    """Run `empathy export`, and give what it printed. With `fails`, give its one line of error.

    `export.warned` is then its standard error.
    """

    def run(*words, fails=False):
        capsys.readouterr()
        status = main(["export", *map(str, words)])
        printed = capsys.readouterr()
        run.warned = printed.err
        assert bool(status) == fails, printed.err
        return printed.err.splitlines()[-1] if fails else printed.out

    return run


@pytest.fixture
def trained(tmp_path, sample_as_ed):
    """Take a few large steps without ParlAI's loop, and give the saved model."""

    def train(kind, task="empathy_sample", steps=4, **settings):
        made = registry.TASKS.find(task)("train", empathy_data=str(sample_as_ed))
        settings = {"learningrate": 0.01, "warmup_updates": 1, "batchsize": 8, **settings}
        if kind == "classifier":
            settings["task_labels"] = made.labels
        model_type, path = registry.MODELS.find(f"empathy/{kind}"), tmp_path / kind
        model = model_type(task=task, empathy_training=True, **settings)
        model.note_training_data({made.id: made.data_signature()})
        samples = list(made.samples())
        for step in range(steps):
            model.train_step(samples[step::steps][:8])
        model.save(path)
        return model_type(model_file=str(path))

    return train
