PYTHON ?= python3
RUNS ?= runs
MODEL ?= $(RUNS)/retriever/model
BUDGET ?= cpu
LENGTH ?= --num-epochs 0.8

BIN := .venv/bin
READY := .venv/.ready
LOG_FIELDS := id,text,eval_labels,episode_done,conv_id,turn,emotion,metrics

.PHONY: run test lint train benchmark speed install

run: $(READY)
	$(BIN)/python projects/empathetic_dialogues/quickstart.py --runs "$(RUNS)"

# Files of tests are dealt to the workers in the order of their names, so the slowest starts early.
# Three workers keep two cores busy while some tests wait for a browser or a server.
# Many tests start Python, which would compile torch each time if it could not save its bytecode.
test: $(READY)
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it again to resume.
train: $(READY)
	@echo "Training, then evaluating. ParlAI is silent for some seconds each time it starts."
	$(BIN)/parlai train_model -t empathetic_dialogues --train-experiencer-only true \
		-m empathy/retriever --encoder sentence-transformers/all-distilroberta-v1 \
		-bs 128 -lr 1e-4 $(LENGTH) --save-every-n-secs 300 --short-final-eval true --validation-max-exs 2 --eval-batchsize 2 \
		-mf "$(MODEL)"
	$(BIN)/parlai eval_model -t empathetic_dialogues -dt test -mf "$(MODEL)" -bs 256 \
		--pool-precision int8 \
		--report-filename "$(RUNS)/fine-tuned.json" --world-logs "$(RUNS)/fine-tuned.jsonl" \
		--log-keep-fields $(LOG_FIELDS)

benchmark: $(READY)
	$(BIN)/empathy benchmark --budget $(BUDGET) --out "$(RUNS)/benchmark-$(BUDGET)"

speed: $(READY)
	$(BIN)/python projects/speed/measure.py --out "$(RUNS)/speed" --work "$(RUNS)/speed-work"

install: $(READY)

# ParlAI and VirtualHome come without their dependencies, which pin stacks from 2023 and 2019.
$(READY): requirements.lock requirements.txt setup.py
	@$(PYTHON) -c 'import sys; v = sys.version_info[:2]; sys.exit(None if (3, 11) <= v <= (3, 13) else "error: Python %d.%d is not supported; run make PYTHON=python3.11 (or 3.12, 3.13)" % v)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --no-warn-conflicts -r requirements.lock
	$(BIN)/pip install --no-deps parlai==1.7.2 virtualhome==2.3.0
	$(BIN)/pip install --no-deps --no-build-isolation -e .
	touch $@
