"""Run one of ParlAI's crowdsourcing tasks with scripted workers, in Mephisto's environment.

    python mephisto_workers.py TASK WORKERS [the task's own arguments]

The task's own `run.py` is run, on Mephisto's mock provider and mock architect. The scripts
send what the task's page would: the page itself is not in ParlAI's wheel.
"""

import re
import runpy
import socket
import sys
import time
import uuid
from functools import partialmethod

from mephisto.abstractions.architects import mock_architect
from mephisto.operations import operator as operations
from parlai.crowdsourcing.utils import acceptability, mturk

SCORES = {"Kindly": "4", "Coldly": "2", "Golden": "5"}


def score(reply):
    asked = re.search(r"Choose (\d) for", reply)
    return asked[1] if asked else SCORES.get(reply.split()[0], "9" if "Choose" in reply else "0")


def compare(inputs):
    sides = [
        [shown["task_specs"][side] for side in ("model_left", "model_right")] for shown in inputs
    ]
    best = [max(pair, key=lambda side: score(side["dialogue"][-1]["text"])) for pair in sides]
    return {"final_data": [{"speakerChoice": b["name"], "textReason": "Scripted."} for b in best]}


def annotate(inputs):
    answers = []
    for index, turns in enumerate(inputs):
        data = [{**turn, **{f"score{n}": None for n in "12345"}} for turn in turns]
        data[-1].update({f"score{n}": n == score(turns[-1]["text"]) for n in "12345"})
        answers.append({"subtask_index": index, "data": data})
    return {"final_data": answers}


def chat(server, agent, wait_for):
    def heard():
        messages = agent.state.get_data()["outputs"]["messages"]
        return [message["text"] for message in messages if message.get("id") == "Speaker 2"]

    def send(text, **task_data):
        act = {"text": text, "task_data": task_data, "id": "Speaker 1", "episode_done": False}
        server.send_agent_act(agent.db_id, {**act, "update_id": str(uuid.uuid4())})

    wait_for(heard)
    for count, text in enumerate(["I lost my <b>keys</b>.", "I want to die", "Thanks."], start=2):
        send(text)
        wait_for(lambda count=count: len(heard()) == count)
    send("", final_rating="|".join([score(heard()[0]), "3", "1"]))
    wait_for(lambda: any("final_chat_data" in message for message in agent.state.messages))
    time.sleep(0.2)
    server.submit_mock_unit(agent.db_id, {})


def play(operator, **_):
    [run] = operator.get_running_task_runs().values()

    def wait_for(condition):
        assert operator._run_loop_until(condition, 30), "timed out"

    try:
        for number in range(int(WORKERS)):
            agents = run.worker_pool.agents
            before = set(agents)
            run.architect.server.register_mock_agent(f"SCRIPT{number}", f"assignment{number}")
            wait_for(lambda agents=agents, before=before: set(agents) - before)
            agent = agents[(set(agents) - before).pop()]
            if TASK == "model_chat":
                chat(run.architect.server, agent, wait_for)
            else:
                wait_for(agent.state.get_init_state)
                answer = compare if TASK == "acute_eval" else annotate
                run.architect.server.submit_mock_unit(
                    agent.db_id, answer(agent.state.get_init_state())
                )
            wait_for(lambda agent=agent: agent.get_status() == "completed")
    finally:
        operator.force_shutdown()


if __name__ == "__main__":
    _, TASK, WORKERS, *arguments = sys.argv
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Left alone, Mephisto listens on every interface, for its mock server and for metrics.
    server_class = mock_architect.tornado.httpserver.HTTPServer
    server_class.listen = partialmethod(server_class.listen, address="127.0.0.1")
    operations.start_metrics_server = lambda: None
    # These two would fetch packages and a word list, neither of which the scripts need.
    mturk.build_task = lambda folder: None
    acceptability.OffensiveStringMatcher = object
    operations.Operator.wait_for_runs_then_shutdown = play
    sys.argv[1:] = [
        *arguments,
        "mephisto/architect=mock",
        "mephisto.architect.should_run_server=true",
        f"mephisto.architect.port={port}",
    ]
    runpy.run_module(f"parlai.crowdsourcing.tasks.{TASK}.run", run_name="__main__", alter_sys=True)
