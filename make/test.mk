# Every suite runs in throwaway clusters, started from a private copy of the installation.
# T selects files by name (T=fence, T='fence sweep'); K selects cases within them.

# Debian's own Python, because apt installs psycopg and pytest for that one.
TEST_PYTHON ?= /usr/bin/python3
CLUSTER = $(TEST_PYTHON) scripts/cluster
export PG_CONFIG
export ERASURE_BUILD = $(abspath $(BUILD))

test test-% fuzz: WERROR = -Werror

# $(call selected,folder,suffix): the files of a suite whose names contain a word of T.
selected = $(sort $(wildcard $(if $(T),$(foreach word,$(T),$(1)/*$(word)*$(2)),$(1)/*$(2))))
required = $(or $(call selected,$(1),$(2)),$(error no test in $(1) matches "$(T)"))
names = $(basename $(notdir $(1)))
pytest = $(TEST_PYTHON) -m pytest $(if $(K),-k '$(K)') $(PYTEST_FLAGS) \
	$(if $(T),$(call required,$(1),.py),$(1))

test: test-unit test-regress test-isolation test-pgtap test-integration ## run every suite that needs only PostgreSQL

test-integration: all ## pytest against real servers, the manual's examples included
	$(call pytest,test/integration)

test-services: all ## pytest against identity providers, stores, PgBouncer and client libraries
	$(call pytest,test/services)

test-pgtap: all ## the SQL surface, with pgTAP
	$(CLUSTER) run --with pgtap pg_prove $(call required,test/pgtap,.sql)

# The drivers want sql/ or specs/ beside expected/. Each file gets a new database.
define regress
	@mkdir -p $(BUILD)/$(1) expected
	@ln -sfn $(CURDIR)/test/$(1) $(BUILD)/$(1)/$(2)
	@ln -sfn $(CURDIR)/expected $(BUILD)/$(1)/expected
	$(CLUSTER) run scripts/regress $(top_builddir)/src/test/$(3) $(BUILD)/$(1) \
		$(call names,$(call required,test/$(1),$(4)))
endef

test-regress: all ## messages and output, with pg_regress (ACCEPT=1 rewrites expected/)
	$(call regress,regress,sql,regress/pg_regress,.sql)

test-isolation: all ## races, with the isolation tester (ACCEPT=1 rewrites expected/)
	$(call regress,isolation,specs,isolation/pg_isolation_regress,.spec)

# core/ and net/ include no server header, so they are tested without one.
PLAIN_SOURCES = $(filter src/core/% src/net/%,$(SOURCES))
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_OBJECTS = $(patsubst %.cpp,build/unit/%.o,$(PLAIN_SOURCES) $(call selected,test/unit,.cpp))

build/unit/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(LANGUAGE_FLAGS) $(SANITIZE) -O0 -g1 -MMD -MP -c -o $@ $<

test-unit: $(UNIT_OBJECTS) ## plain C++, with GoogleTest under ASan and UBSan
	$(CXX) $(SANITIZE) -o build/unit/run $^ -lgmock -lgtest_main -lgtest -pthread $(LIBRARIES)
	build/unit/run --gtest_brief=1 $(if $(K),--gtest_filter='*$(K)*')

FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 20
FUZZ_OBJECTS = $(PLAIN_SOURCES:%.cpp=build/fuzz/%.o)
FUZZERS = $(patsubst test/fuzz/%.cpp,build/fuzz/%.fuzzer,$(call selected,test/fuzz,.cpp))

# Clang 14 cannot compile coroutines with -fsanitize=function.
build/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(LANGUAGE_FLAGS) $(SANITIZE) -fno-sanitize=function -fsanitize=fuzzer-no-link \
		-O1 -gline-tables-only -MMD -MP -c -o $@ $<

build/fuzz/%.fuzzer: build/fuzz/test/fuzz/%.o $(FUZZ_OBJECTS)
	$(FUZZ_CXX) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

fuzz: $(FUZZERS) ## each libFuzzer target for FUZZ_SECONDS, seeded from test/fuzz/corpus/<target>
	for name in $(call names,$^); do \
		mkdir -p build/fuzz/corpus/$$name && \
		build/fuzz/$$name.fuzzer -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_final_stats=1 \
			-artifact_prefix=build/fuzz/ build/fuzz/corpus/$$name \
			$$(find test/fuzz -path "*/corpus/$$name" -type d) || exit; \
	done

psql: all ## psql in a throwaway cluster (F=file.sql runs that file)
	$(CLUSTER) run psql -X $(if $(F),-a -f $(F))

cluster: all ## start a cluster that stays up until scripts/cluster stop
	@$(CLUSTER) start

bench: all ## the benchmarks (ARGS are passed on)
	$(TEST_PYTHON) bench/run.py $(ARGS)

help:
	@sed -n 's/^\([a-z%-]*\):.* ## /\1\t/p' make/*.mk | expand -t 20

.PHONY: test test-integration test-services test-pgtap test-regress test-isolation test-unit fuzz \
	psql cluster bench help

-include $(wildcard $(foreach kind,unit fuzz,build/$(kind)/*/*/*.d build/$(kind)/*/*/*/*.d))
