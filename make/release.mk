demo: all ## erase a user of a small application, in a throwaway cluster
	@$(CLUSTER) run --bare psql -X -q -f examples/demo/demo.sql

deb: all ## a Debian package, in build/
	rm -rf build/deb
	$(MAKE) install DESTDIR=$(abspath build/deb/root)
	packaging/build-deb build/deb $(PG_MAJOR) $(EXTVERSION)

test-release: all ## slow checks: the package, an install from a clone, pg_upgrade to 18
	$(call pytest,test/release)

soak: all ## mixed work with crashes, for SOAK_SECONDS
	SOAK_SECONDS=$(or $(SOAK_SECONDS),120) $(TEST_PYTHON) -m pytest -s --timeout=0 test/integration/test_soak.py

# conda-forge's servers come without pgTAP and pg_cron, and name a compiler of their own.
on-%: ## make GOALS for PostgreSQL 16, 17 or 18: make on-18 GOALS=test-isolation
	home=$$(scripts/toolbox pg$*) && $(MAKE) PG_CONFIG=$$home/bin/pg_config CXX=g++ WERROR=-Werror \
		$(or $(GOALS),test-regress test-isolation test-integration)

test-versions: test ## make test, then again on PostgreSQL 16, 17 and 18
	for major in 16 17 18; do $(MAKE) on-$$major || exit; done

# Starts ASan before any other library. Started by the first malloc, inside p11-kit's newlocale, it deadlocks.
build/asan_first.so:
	@mkdir -p $(@D)
	$(CXX) -fsanitize=address -shared -Wl,-z,initfirst -o $@ -x c++ /dev/null

# The server is not built with ASan, so the runtime is preloaded into it.
test-sanitized: build/asan_first.so ## the server suites, with the extension under ASan and UBSan
	ERASURE_SERVER_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so) $(abspath $<)" \
		$(MAKE) VARIANT=-sanitized OPTIMIZE=-O0 PG_CXXFLAGS='$(SANITIZE) -g1' LDFLAGS_SL='$(SANITIZE)' \
		$(or $(GOALS),test-regress test-isolation test-pgtap test-integration)

.PHONY: soak demo deb test-release test-versions test-sanitized
