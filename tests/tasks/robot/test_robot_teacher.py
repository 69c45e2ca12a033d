import base64
import io

import pytest
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel
from PIL import Image

import parlai_empathy
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs
from parlai_empathy.scoring import score
from parlai_empathy.tasks.robot.frames import sample_frames
from parlai_empathy.tasks.robot.stages import STAGES, Setting


@pytest.mark.parametrize("stage", STAGES)
def test_a_stock_agent_is_scored_as_empathy_score_does_at_any_batch_size(evaluate, stage):
    flags = {"model": "fixed_response", "fixed_response": "<sit_sofa> she comes home for tea"}
    runs = [
        evaluate(f"b{n}", stage=stage, all_references=True, batchsize=n, **flags) for n in (1, 4)
    ]
    expected = {key: figure.value for key, figure in score(runs[1].path).figures.items()}
    for run in runs:
        assert {key: run.report[key] for key in expected} == pytest.approx(expected)
    assert runs[0].report["commonest_share"] == 100
    assert (runs[0].signature["sight"], runs[0].signature["examples"]) == ("script", 6)


@pytest.mark.parametrize("stage", STAGES)
def test_no_prompt_holds_a_reference(evaluate, served, llm_server, stage):
    evaluate(stage=stage, history_size=1, **served)
    assert len(llm_server.prompts) == 6
    for part in ("Personality: A", "[Walk] <room0> (1)", "Well, the day 0 is over."):
        assert part in llm_server.prompts[0]
    for hidden in ("comes home", "Bring some tea", "You seem", "Some air"):
        assert hidden not in "".join(llm_server.prompts)


def test_the_ablation_shows_planning_the_scenario(evaluate, served, llm_server):
    run = evaluate(task="empathy_robot:stage=planning:gold_scenario=true", **served)
    assert "Scenario: After the exam number 0, she comes home weary." in llm_server.prompts[0]
    assert run.signature["gold_scenario"] is True
    with pytest.raises(EmpathyError, match="its own reference"):
        evaluate(stage="understanding", gold_scenario=True, **served)
    with pytest.raises(EmpathyError, match="its own reference"):
        flags = "-t empathy_robot -dt test --stage understanding -m repeat_query --gold-scenario"
        EvalModel.main(*flags.split())


def test_reasoning_is_no_action_and_a_dry_run_has_no_figures(evaluate, served, llm_server):
    assert not evaluate(llm_dry_run=True, **served).report.keys() & {"overlap", "fault_empty"}
    llm_server.script = lambda _: '<think>Hm.</think> Answer: <open_window>, <dialogue>:"Air?"'
    report = evaluate(**served).report
    assert (report["overlap"], report["legality"]) == (pytest.approx(100 / 6), 10)


def test_shots_are_training_items(evaluate, served, llm_server, train):
    evaluate(stage="understanding", shots=10, **served)
    assert llm_server.prompts[0].count("Answer: After her") == 10
    assert "After the" not in "".join(llm_server.prompts)


@pytest.fixture
def videos(tmp_path):
    """Script 0 and 1 have a video, and script 2 a folder. Frame n has the brightness 10 n."""
    av = pytest.importorskip("av")
    frames = [Image.new("RGB", (1024, 64), (10 * n,) * 3) for n in range(20)]
    (folder := tmp_path / "videos" / "2" / "script" / "0").mkdir(parents=True)
    for number, frame in enumerate(frames):
        frame.save(folder / f"Action_{number}.png")
    for name in "01":
        with av.open(str(tmp_path / "videos" / f"{name}.mp4"), "w") as video:
            stream = video.add_stream("mpeg4", rate=10)
            stream.width, stream.height = frames[0].size
            for frame in (*map(av.VideoFrame.from_image, frames), None):
                video.mux(stream.encode(frame))
    return tmp_path / "videos"


def test_frames_reach_a_vision_server(evaluate, served, llm_server, videos):
    run = evaluate(videos=videos, frames=4, batchsize=3, **served)
    assert len(llm_server.requests) == 6
    for request in llm_server.requests:
        [message] = request["messages"]
        text, *parts = message["content"]
        assert message["role"] == "user" and text.keys() == {"type", "text"}
        assert text["type"] == "text" and "<room" not in text["text"]
        urls = [part["image_url"]["url"] for part in parts]
        assert parts == [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        data = [base64.b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in urls]
        images = [Image.open(io.BytesIO(one)) for one in data]
        assert {(image.format, image.size) for image in images} == {("JPEG", (768, 48))}
        assert [i.getpixel((9, 9))[1] for i in images] == pytest.approx([20, 70, 120, 170], abs=4)
    assert (run.signature["sight"], run.signature["frames"]) == ("frames", 4)
    assert len(sample_frames(videos / "0.mp4", 50)) == 20


def test_frames_are_never_dropped_unseen(evaluate, served, videos, tiny_llms):
    with pytest.raises(EmpathyError, match="does not look at frames"):
        evaluate(videos=videos, model="repeat_label")
    with pytest.raises(EmpathyError, match="needs a vision model on a server"):
        evaluate(videos=videos, model="empathy/llm", llm=tiny_llms["plain"])
    (videos / "0.mp4").write_text("cut off")
    with pytest.raises(EmpathyError, match="0.mp4: not a whole video"):
        evaluate(videos=videos, **served)
    (videos / "0.mp4").unlink()
    with pytest.raises(EmpathyError, match="neither 0.mp4 nor a folder"):
        evaluate(videos=videos, **served)


def test_the_generator_trains_without_test_items(
    evaluate, train, tmp_path, tiny_llms, tiny_language_models
):
    flags = {"task": "empathy_robot:stage=actions,empathy_robot:stage=planning", "batchsize": 4}
    flags |= {"init_opt": "empathy/robot", "max_train_steps": 3}
    model = str(tmp_path / "model")
    TrainModel.main(model_file=model, encoder=tiny_llms["chat"], label_truncate=8, **flags)
    run = evaluate(model_file=model, batchsize=6)
    data = run.signature["model"]["training"]["1"]["data"]["empathy_robot:actions"]
    assert (data["split"], data["test_items_dropped"]) == ("train", 6)
    assert run.signature["model"]["text_truncate"] == 256 and "overlap" in run.report
    with pytest.raises(EmpathyError, match="its vocabulary has no <"):
        TrainModel.main(model_file=f"{model}2", encoder=tiny_language_models["t5"], **flags)


@pytest.mark.parametrize("stage", STAGES)
def test_both_commands_and_the_released_teacher_agree(evaluate, stage):
    answer = "<sit_sofa> she comes home for tea"
    result = parlai_empathy.evaluate("empathy_robot", lambda messages: answer, stage=stage)
    assert any(key.startswith("constant_") for key in result.figures)
    flags = {"stage": stage, "model": "fixed_response", "fixed_response": answer}
    run = evaluate(**flags)
    released = EvalModel.main(
        task="parlai_empathy.teachers.robot:RobotTeacher", datatype="test", **flags
    )
    for report in (run.report, released):
        assert {key: float(report[key]) for key in result.report} == pytest.approx(result.report)
    differences = parlai_empathy.compare({"ours": result, "parlai": run.path}).differences
    assert {d.p_value for d in differences if d.second == "parlai"} == {1}


def test_a_model_that_reads_too_little_draws_a_warning(home, caplog):
    for limit in (256, 100):
        parlai_empathy.evaluate(
            "empathy_robot", "empathy/lexical", pool="sample", text_truncate=limit
        )
        assert ("give --text-truncate 256" in caplog.text) == (limit == 100)


def test_the_released_benchmark_and_functions_give_the_tasks_figures(home):
    from parlai_empathy.robot.benchmark import RobotBenchmark
    from parlai_empathy.scoring.robot import score_robot
    from parlai_empathy.teachers.robot_metrics import AnswerBook

    benchmark = RobotBenchmark(Setting("planning"), "test", DataLocation.of())
    book, answer = AnswerBook(benchmark), "Bring some tea and ask."
    for example in benchmark.examples:
        book.add(answer, example.references)
    scores = score_robot([answer] * 6, stage="planning")
    assert book.metrics()["corpus_bleu_1"].value() == scores.figures["corpus_bleu_1"].value > 0
    ciders = [benchmark.score(answer, e.references)["cider"] for e in benchmark.examples]
    assert sum(ciders) / 6 == pytest.approx(scores.figures["cider"].value)
    assert (benchmark.signature(6) | {"sight": "unstated"}).items() <= scores.signature.items()


def test_no_command_writes_over_the_benchmarks_files(home):
    with pytest.raises(EmpathyError, match="is a file of a corpus"):
        check_outputs([home / "character.json"])
