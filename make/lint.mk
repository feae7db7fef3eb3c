LINTERS = $(shell scripts/toolbox lint)
tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
CXX_FILES = $(call tracked,'*.cpp' '*.hpp')
SHELL_FILES = $(shell grep -lE '^\#!.*\b(ba)?sh$$' $(call tracked,.ci scripts packaging '*.sh'))
TIDY_FILES := $(SOURCES) $(wildcard test/*/*.cpp bench/*.cpp)

lint: lint-format lint-python lint-shell lint-sql lint-tidy ## every linter

lint-format:
	@$(LINTERS)/bin/clang-format --dry-run -Werror $(CXX_FILES)

lint-python:
	$(LINTERS)/bin/ruff check --no-cache
	$(LINTERS)/bin/ruff format --no-cache --check

lint-shell:
	shellcheck $(SHELL_FILES)

lint-sql: $(SCRIPT)
	$(LINTERS)/python/bin/python scripts/pgspot-input.py $< > $(BUILD)/pgspot.sql
	$(LINTERS)/python/bin/pgspot $(BUILD)/pgspot.sql

lint-tidy: $(addprefix tidy/,$(TIDY_FILES))

# Clang takes libstdc++ 12's own use of a deprecated function, in stable_sort, for ours.
tidy/%:
	@$(LINTERS)/bin/clang-tidy --quiet $* -- $(LANGUAGE_FLAGS) $(SERVER_INCLUDES) -Wno-deprecated-declarations \
		--gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name))

format: ## rewrite C++ and Python files in the project's style
	@$(LINTERS)/bin/clang-format -i $(CXX_FILES)
	$(LINTERS)/bin/ruff check --no-cache --fix --quiet --select I
	$(LINTERS)/bin/ruff format --no-cache

.PHONY: lint lint-format lint-python lint-shell lint-sql lint-tidy format
