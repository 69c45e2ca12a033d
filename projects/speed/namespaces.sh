#!/usr/bin/env bash
# Train and evaluate as two ranks in two network namespaces, and as one process, and compare.
# Needs root and iproute2. Usage: namespaces.sh OUT [flags for train_model]
set -euo pipefail
out=$1
shift
bin=$(dirname "$0")/../../.venv/bin
export OMP_NUM_THREADS=1

trap 'ip netns delete empathy0; ip netns delete empathy1' EXIT
for n in 0 1; do ip netns add "empathy$n"; done
ip link add wire netns empathy0 type veth peer name wire netns empathy1
for n in 0 1; do
  ip -n "empathy$n" address add "10.213.0.$((n + 1))/24" dev wire
  ip -n "empathy$n" link set wire up
  ip -n "empathy$n" link set lo up
done

on_two() {
  local started=()
  for n in 0 1; do
    # The namespaces have no way to the hub. The lone process has fetched the encoder by now.
    HF_HUB_OFFLINE=1 GLOO_SOCKET_IFNAME=wire EMPATHY_CACHE="$out/cache$n" \
      ip netns exec "empathy$n" "$bin/torchrun" --nnodes 2 --node-rank "$n" \
      --master-addr 10.213.0.1 --no-python "$bin/parlai" "$@" &
    started+=($!)
  done
  for pid in "${started[@]}"; do wait "$pid"; done
}

train=(train_model -t empathetic_dialogues -m empathy/retriever -bs 8 --max-train-steps 10
  --training-precision float32
  --log-every-n-steps 1 --short-final-eval true --validation-max-exs 2 --eval-batchsize 1 "$@")
evaluate=(eval_model -t empathetic_dialogues -dt test -bs 64 --subset 20 --pool ed
  --pool-limit 200 -mf "$out/two/model")
"$bin/parlai" "${train[@]}" -mf "$out/one/model"
on_two "${train[@]}" -mf "$out/two/model"
EMPATHY_CACHE="$out/cache" "$bin/parlai" "${evaluate[@]}" --report-filename "$out/one.json"
on_two "${evaluate[@]}" --report-filename "$out/two.json"

"$bin/python" - "$out" <<'PYTHON'
import json, sys

def both(path):
    return [json.load(open(f"{sys.argv[1]}/{name}{path}")) for name in ("one", "two")]

curves = [[step["loss"] for step in own["train_reports"]] for own in both("/model.trainstats")]
one, two = (run["report"] for run in both(".json"))
loss_gap = max(abs(a - b) for a, b in zip(*curves, strict=True))
figure_gap = max(abs(one[key] - two[key]) for key in one | two)
print(f"{len(curves[0])} losses differ by {loss_gap:.1e}, {len(one)} figures by {figure_gap:.1e}")
sys.exit(loss_gap > 1e-3 or figure_gap > 1e-9)
PYTHON
