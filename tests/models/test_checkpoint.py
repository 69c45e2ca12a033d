import torch
from safetensors import torch as safetensors

from parlai_empathy.models import checkpoint


def test_saving_copies_only_what_is_tied(tmp_path, monkeypatch):
    weight, other = torch.randn(4, 3), torch.randn(5)
    tensors = {"weight": weight, "tied": weight, "row": weight[1], "other": other}
    written = {}

    def save_file(own, *args):
        written.update(own)
        safetensors.save_file(own, *args)

    monkeypatch.setattr(checkpoint, "save_file", save_file)
    checkpoint.save_tensors(tmp_path / "model", tensors)
    copied = {name for name, own in tensors.items() if own.data_ptr() != written[name].data_ptr()}
    assert copied == {"tied", "row"}
    torch.testing.assert_close(safetensors.load_file(tmp_path / "model"), tensors)


def test_equal_models_are_equal_files_with_the_usual_permissions(tmp_path):
    for name in "ab":
        checkpoint.save_tensors(
            tmp_path / name, {"w": torch.ones(2)}, **dict.fromkeys("pqrsé", "é")
        )
    (tmp_path / "plain").touch()
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert len(list(tmp_path.iterdir())) == 3
