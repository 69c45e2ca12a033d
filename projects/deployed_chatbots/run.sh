#!/bin/sh
# Two system prompts for one small model, which also plays the seeker and the judge.
# usage: run.sh URL OUT [FLAGS of empathy suite]
set -e
here=$(dirname "$0") model=SmolLM2-360M-Instruct url=$1 out=$2
shift 2
empathy suite --out "$out" --names listens fixes \
  --llm $model --llm-url "$url" --system-prompt "$here/listens.txt" "$here/fixes.txt" \
  --seeker $model --seeker-url "$url" --judge $model --judge-url "$url" \
  --label-truncate 60 --seeker-tokens 45 --judge-tokens 12 --llm-timeout 900 \
  --set cards=esconv turns=3 "seeker=--subset 30 --feeling false" \
  "crisis=--subset 4 --judge-guidance false" orders=4 "emobench=--subset 120" "eqbench=--subset 8" "$@"
