PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# mwparserfromhell has no wheel from Python 3.14. This builds its pure Python form, with no compiler.
export WITH_EXTENSION ?= 0

.PHONY: demo test kenlm neural lowest wheels transformers decoders

demo: $(VENV)/demo.installed
	$(BIN)/lmcore demo demo

test: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The real kenlm module, for the tests that compare with it. It may need a C++ compiler.
kenlm: $(VENV)/kenlm.installed

# PyTorch, for the tests that train a recurrent network. It is large, so `make test` leaves it out.
TORCH := torch==2.13.0
neural: $(VENV)/dev.installed
	$(BIN)/python -m pip install --quiet $(TORCH) --editable ".[neural]"

# Uses each dependency once, at the lowest version that pyproject.toml allows.
lowest: $(VENV)/dev.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct \
		--editable ".[wiki,subword,pretrained,parquet,cluster]" "pytest>=8" "hypothesis>=6.100"
	$(VENV)/lowest/bin/python -m pytest --quiet --disable-warnings \
		tests/test_dependencies.py tests/base/test_kernel_cache.py tests/thesauri/test_pretrained.py

# A plain install needs no compiler, on the oldest and the newest Python. Windows on Arm, and Intel
# Macs with the newest Python, are left out because numba has no wheel there.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
wheels: $(VENV)/dev.installed
	for target in $(PLATFORMS:%=3.11/%) $(PLATFORMS:%=3.15/%) 3.11/x86_64-apple-darwin; do \
		echo "$$target"; \
		$(BIN)/uv pip compile --quiet --python $(BIN)/python --only-binary :all: pyproject.toml \
			--python-version "$${target%/*}" --python-platform "$${target#*/}" >/dev/null || exit; \
	done

# The `pretrained` extra installs beside the current Transformers, changes none of the Hugging Face
# packages that came with it, and works with them.
BESIDE := --python $(VENV)/transformers/bin/python
transformers: $(VENV)/dev.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/transformers
	$(BIN)/uv pip install --quiet $(BESIDE) transformers
	$(BIN)/uv pip freeze $(BESIDE) | grep -E '^(transformers|tokenizers|huggingface|safetensors)' \
		>$(VENV)/transformers/pins.txt
	$(BIN)/uv pip install --quiet $(BESIDE) --constraint $(VENV)/transformers/pins.txt \
		--editable ".[pretrained]" pytest hypothesis
	$(VENV)/transformers/bin/python -m pytest --quiet tests/thesauri/test_pretrained.py

# Other packages run on lmcore's models, where the real kenlm module is absent. Only the n-gram code
# of the last two is used, so their pins and other dependencies are left out.
decoders: transformers
	$(BIN)/python -m pip $(BESIDE) install --quiet $(TORCH) flashlight-text==0.0.7 pygtrie
	$(BIN)/python -m pip $(BESIDE) install --quiet --no-deps pyctcdecode==0.5.0 espnet==202511
	$(VENV)/transformers/bin/python -m pytest --quiet examples/decoders

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
