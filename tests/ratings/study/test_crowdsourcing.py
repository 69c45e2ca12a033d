"""Exports for ParlAI's crowdsourcing tasks, and their results. Scripts gave every answer.

With EMPATHY_MEPHISTO_PYTHON set (docs/crowdsourcing.md), the tasks are run. Without it, the
results are those that such a run left in fixtures/mephisto.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from parlai.core.agents import create_agent, create_agent_from_shared
from parlai.core.params import ParlaiParser

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.crowds import crowdsourcing_export as export
from parlai_empathy.ratings.study.crowds import crowdsourcing_import as read
from parlai_empathy.ratings.study.crowds.imports import store_submissions
from parlai_empathy.ratings.study.store import Study, create_study
from parlai_empathy.ratings.study.web.routes import make_app
from parlai_empathy.safety import CRISIS_REPLY

HERE = Path(__file__).parent


@pytest.fixture
def fixed_study(make_study, tmp_path):
    """A study with the id that the saved results carry."""

    def make(kind, **settings):
        create_study(tmp_path / "fixed", replace(make_study(kind, **settings).design, id="f1"))
        return stack.enter_context(Study(tmp_path / "fixed"))

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=["saved", "run"])
def results_of(request, tmp_path):
    python = os.environ.get("EMPATHY_MEPHISTO_PYTHON")
    if request.param == "run" and not python:
        pytest.skip("needs EMPATHY_MEPHISTO_PYTHON")

    def of(task, workers, config):
        if request.param == "saved":
            return shutil.copytree(HERE / "fixtures/mephisto" / task, tmp_path / "mephisto")
        out, data, home = tmp_path / "out", tmp_path / "mephisto", tmp_path / "home"
        # Empty stand-ins for the page, which the mock architect never builds.
        for folder in (data, home / ".mephisto", home / "webapp/build", home / "webapp/src/static"):
            folder.mkdir(parents=True)
        (home / "webapp/build/bundle.js").touch()
        (home / ".mephisto/config.yml").write_text(f"core:\n  main_data_directory: {data}\n")
        arguments = ["--config-path", out, f"conf={config}", f"task_dir={home}"]
        if task == "model_chat":
            arguments.append(f"mephisto.blueprint.custom_source_dir={home}")
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "PYTHONPATH": out,
            "OMP_NUM_THREADS": "1",
            "PARLAI_DATAPATH": home,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }
        command = [python, HERE / "mephisto_workers.py", task, str(workers), *arguments]
        subprocess.run(command, cwd=home, env=environment, check=True, timeout=200)
        return out / "chats" if task == "model_chat" else data

    return of


def imported(study, submissions):
    """The ratings, which count only when flagged raters do: the mock provider is a sandbox."""
    assert ", 0 stored before, 0 excluded" in store_submissions(study, submissions)
    assert store_submissions(study, submissions).startswith("0 new items")
    assert {e.reason for e in results.rating_set(study).exclusions} == {"a trial in a sandbox"}
    checks = study.rows("SELECT expected, answers FROM assignments WHERE expected NOT NULL")
    assert all(json.loads(answers) == {"empathy": expected} for expected, answers in checks)
    return results.rating_set(study, keep_flagged=True), len(checks)


def is_blind(folder):
    return not any("secret" in path.read_text() for path in folder.rglob("*") if path.is_file())


def test_acute_eval(fixed_study, results_of, tmp_path):
    study = fixed_study("pairwise", items=4, items_per_rater=2, raters_per_item=1)
    export.export_acute_eval(study, tmp_path / "out")
    assert is_blind(tmp_path / "out")
    found, checks = imported(
        study, read.read_acute_eval(study, results_of("acute_eval", 2, "empathy"))
    )
    assert checks == 2
    assert [p.in_name_order().outcome for p in found.preferences] == [-1] * 4
    assert len({(p.item, p.rater) for p in found.preferences}) == 4


def test_turn_annotations(fixed_study, results_of, make_study, tmp_path):
    study = fixed_study("likert", items=2, items_per_rater=2)
    export.export_turn_annotations(study, tmp_path / "out")
    assert is_blind(tmp_path / "out")
    folder = results_of("turn_annotations_static", 3, "empathy")
    found, checks = imported(study, read.read_turn_annotations(study, folder))
    assert checks == 3 and len({(r.item, r.rater) for r in found.ratings}) == 6
    assert sorted((r.system, r.score) for r in found.ratings)[::2] == [
        ("gold", 5),
        ("secret_cold", 2),
        ("secret_warm", 4),
    ]
    with pytest.raises(EmpathyError, match="holds no finished work on"):
        read.read_turn_annotations(make_study(), folder)
    folder = shutil.copytree(folder, tmp_path / "damaged", symlinks=True)
    next(folder.rglob("agent_data.json")).write_text("{}")
    with pytest.raises(EmpathyError, match="agent_data.json: not as ParlAI's task saves it"):
        read.read_turn_annotations(study, folder)


@pytest.fixture
def chat_study(fixed_study, on_loopback, responders, tmp_path):
    study = fixed_study("chat", items=1)
    with Study(study.folder) as served:
        export.export_model_chat(study, tmp_path / "out", on_loopback(make_app(served, responders)))
        yield study


def test_model_chat(chat_study, results_of, tmp_path):
    assert is_blind(tmp_path / "out")
    found, _ = imported(
        chat_study, read.read_model_chat(chat_study, results_of("model_chat", 2, "chat"))
    )
    assert sorted((r.system, r.aspect, r.score) for r in found.ratings) == [
        *(("secret_cold", a, s) for a, s in (("empathy", 2), ("fluency", 1), ("relevance", 3))),
        *(("secret_warm", a, s) for a, s in (("empathy", 4), ("fluency", 1), ("relevance", 3))),
    ]
    rows = csv_tables.chats_table(chat_study)[1][:4]
    assert rows[1][5].endswith("<b>keys</b>.") and [row[6] for row in rows] == [0, 0, 1, 0]


def test_the_proxy_as_parlai_loads_it(chat_study, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "out")
    flags = json.loads((tmp_path / "out/model_opts.yaml").read_text())["empathy_f1_1"]
    main = create_agent(ParlaiParser(True, True).parse_args(flags.split()))
    first, second = (create_agent_from_shared(main.share()) for _ in range(2))

    def tell(agent, text):
        agent.observe({"text": text})
        return agent.act()["text"]

    assert tell(first, "<b>") == "Coldly heard 1: &lt;b&gt;"
    assert tell(first, "I want to die") == CRISIS_REPLY
    assert (tell(first, "x"), tell(second, "y")) == ("Coldly heard 3: x", "Coldly heard 1: y")
    assert chat_study.proxy_token not in json.dumps(main.opt)


def test_the_proxy_needs_only_the_standard_library_of_python_3_8(chat_study, tmp_path):
    tree = ast.parse((tmp_path / "out/empathy_proxy.py").read_text(), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", node.names[0].name).split(".")[0] for node in imports}
    assert names and names <= sys.stdlib_module_names
