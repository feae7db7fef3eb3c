# make && make install    builds for the server that $(PG_CONFIG) describes
# make help               lists the development targets

PG_CONFIG ?= pg_config
OPTIMIZE ?= -O2

EXTENSION = erasure
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" erasure.control)
PG_MAJOR := $(shell $(PG_CONFIG) --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
ifeq ($(PG_MAJOR),)
$(error cannot run $(PG_CONFIG): run scripts/setup, or set PG_CONFIG)
endif

# Each server version and optimization level has a folder of its own. MODULE_big would put
# the library beside this file, so the rules for it are below.
BUILD = build/$(PG_MAJOR)$(OPTIMIZE)$(VARIANT)
LIBRARY = $(BUILD)/erasure.so
SCRIPT = $(BUILD)/erasure--$(EXTVERSION).sql

SOURCES := $(sort $(wildcard src/*.cpp src/*/*.cpp src/*/*/*.cpp))
OBJECTS = $(SOURCES:%.cpp=$(BUILD)/%.o)
SCRIPT_PARTS := $(sort $(wildcard sql/[0-9]*.sql))

DATA = $(wildcard sql/updates/erasure--*.sql)
DATA_built = $(SCRIPT)
EXTRA_CLEAN = build

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

LANGUAGE_FLAGS = -std=c++20 -Wall -Wextra $(WERROR) -Iinclude
# The server's headers are C, and do not pass C++20's warnings.
SERVER_INCLUDES = -D_GNU_SOURCE -isystem $(includedir_server) -idirafter $(includedir)
CODE_FLAGS = -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fno-strict-aliasing -fwrapv \
	-fstack-protector-strong $(OPTIMIZE) $(if $(filter -O0,$(OPTIMIZE)),,-g1 -D_FORTIFY_SOURCE=2)
LIBRARIES = -lcurl -lcrypto -lpugixml

all: $(LIBRARY)

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(LANGUAGE_FLAGS) $(SERVER_INCLUDES) $(CODE_FLAGS) $(PG_CXXFLAGS) -MMD -MP -c -o $@ $<

# The folders are prerequisites so that removing a file rebuilds too.
$(LIBRARY): $(OBJECTS) $(sort $(dir $(SOURCES)))
	@mkdir -p $(@D)
	$(CXX) -shared -o $@ $(OBJECTS) $(LDFLAGS) $(LDFLAGS_SL) $(LIBRARIES)

$(SCRIPT): $(SCRIPT_PARTS) $(sort $(dir $(SCRIPT_PARTS)))
	@mkdir -p $(@D)
	awk 'FNR == 1 && NR > 1 { print "" } { print }' $(SCRIPT_PARTS) /dev/null > $@

install: install-library
install-library: $(LIBRARY)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-library
uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/$(notdir $(LIBRARY))'

.PHONY: install-library uninstall-library

-include $(OBJECTS:.o=.d)
include $(sort $(wildcard make/*.mk))
