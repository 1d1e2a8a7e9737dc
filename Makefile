PG_CONFIG ?= pg_config

# These goals set the machine up and build in a folder of their own, so they work before
# PostgreSQL is installed. docs/development.md describes them.
SCRIPTED_GOALS = test demo demo-app bench lint format soak upstream neighbours pg-upgrade \
	clickhouse sanitize cassert fuzz dist deb check-packages

ifneq ($(filter-out $(SCRIPTED_GOALS),$(or $(MAKECMDGOALS),all)),)

ROOT := $(dir $(firstword $(MAKEFILE_LIST)))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)etlantic.control)
SOURCES := $(sort $(shell cd $(ROOT) && find src/ -name '*.c' ! -path 'src/client/*' \
	! -path 'src/sink_replication/*'))
REPLICATION_SOURCES := $(sort $(shell cd $(ROOT) && find src/sink_replication -name '*.c'))
REPLICATION_OBJS := $(REPLICATION_SOURCES:src/%.c=build/obj/%.o)
CLIENT_SOURCES := $(sort $(shell cd $(ROOT) && find src/client -name '*.c'))
CLIENT_OBJS := $(CLIENT_SOURCES:src/%.c=build/obj/%.o) build/obj/web_files.o

# A script is its parts in the order of their names.  An update runs the files of sql/install and
# sql/install/new, and has files of its own in place of those in sql/install/once.
OLD_VERSIONS := $(notdir $(wildcard $(ROOT)sql/updates/*.*.*))
sql_parts = $(wildcard $(addprefix $(ROOT)sql/,$(addsuffix /*.sql,install install/new $(1))))
in_name_order = $(foreach name,$(sort $(notdir $(1))),$(filter %/$(name),$(1)))
join_sql = awk 'FNR == 1 && NR > 1 { print "" } { print }' $(call in_name_order,$(call sql_parts,$(1))) > $@

# For flags that make the library call its own functions directly, which also loads it faster.
on_linux = $(if $(filter linux,$(PORTNAME)),$(1))

EXTENSION = etlantic
MODULE_big = etlantic
OBJS = $(SOURCES:src/%.c=build/obj/%.o)
DATA_built = etlantic--$(EXTVERSION).sql $(OLD_VERSIONS:%=etlantic--%--$(EXTVERSION).sql)
PG_CPPFLAGS = -I$(ROOT)src
PG_CFLAGS = -Wno-declaration-after-statement $(if $(WERROR),-Werror) \
	$(call on_linux,-fno-plt -fno-semantic-interposition)
SHLIB_LINK = -ljson-c -lyaml -lz -llz4 -lsnappy -lzstd -lcrypto \
	$(call on_linux,-Xlinker -Bsymbolic) $(EXTRA_LINK)
EXTRA_CLEAN = build results
NO_INSTALLCHECK = 1
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Objects that were compiled for another server are out of date.
build/pg_config.txt: check-server
	@mkdir -p $(@D) && { $(PG_CONFIG) | cmp -s - $@ || $(PG_CONFIG) > $@; }
.PHONY: check-server

build/obj/%.o: src/%.c build/pg_config.txt
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(VISIBILITY) $(CPPFLAGS) -MMD -MP -c -o $@ $<

-include $(OBJS:.o=.d)

# The folders are prerequisites so that removing a file counts as a change.
$(shlib): $(sort $(dir $(SOURCES)))
$(DATA_built): $(shell find $(ROOT)sql/install $(ROOT)sql/updates)
etlantic--$(EXTVERSION).sql:
	$(call join_sql,install/once)
$(OLD_VERSIONS:%=etlantic--%--$(EXTVERSION).sql): etlantic--%--$(EXTVERSION).sql:
	$(call join_sql,updates updates/$*)

# Replication is a library of its own, which WITH_REPLICATION=no leaves out.  It calls the main
# library, whose symbols PostgreSQL 16 and later would hide.
WITH_REPLICATION ?= yes
REPLICATION_LIBRARY = etlantic_replication$(DLSUFFIX)
$(OBJS): VISIBILITY = $(if $(CFLAGS_SL_MODULE),-fvisibility=default)
build/$(REPLICATION_LIBRARY): $(REPLICATION_OBJS) $(ROOT)src/sink_replication
	$(LINK.shared) -o $@ $(REPLICATION_OBJS) $(LDFLAGS) $(LDFLAGS_SL) -ljson-c \
		$(call on_linux,-Xlinker -Bsymbolic) \
		$(if $(filter darwin,$(PORTNAME)),-undefined dynamic_lookup)
-include $(REPLICATION_OBJS:.o=.d)

ifneq ($(WITH_REPLICATION),no)
all: build/$(REPLICATION_LIBRARY)
install: install-replication
endif
uninstall: uninstall-replication
install-replication: build/$(REPLICATION_LIBRARY)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/$(REPLICATION_LIBRARY)'
uninstall-replication:
	rm -f '$(DESTDIR)$(pkglibdir)/$(REPLICATION_LIBRARY)'
.PHONY: install-replication uninstall-replication

# The command.  Debian keeps PostgreSQL's frontend libraries in pkglibdir, and others in libdir.
$(CLIENT_OBJS): override CPPFLAGS += -I$(includedir) -I$(includedir)/internal
build/etlantic: $(CLIENT_OBJS) $(ROOT)src/client
	$(CC) $(CFLAGS) $(CLIENT_OBJS) $(LDFLAGS) $(LDFLAGS_EX) -L$(pkglibdir) \
		-lpgfeutils -lpgcommon -lpgport $(libpq) -lcurl -lmicrohttpd -lcrypto -ljson-c -lm -pthread -o $@

# The web app is part of the command, as an array of bytes for each file.
WEB_FILES := $(sort $(wildcard $(ROOT)src/client/web/*))
build/web_files.c: $(WEB_FILES) $(ROOT)src/client/web
	@mkdir -p $(@D)
	{ echo '#include "client/serve/web_files.h"'; echo 'const WebFile web_files[] = {'; \
	for file in $(WEB_FILES); do echo "{\"$${file##*/}\", (const unsigned char[]){"; \
		od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; echo '0}},'; done; echo '{0}};'; } > $@
build/obj/web_files.o: build/web_files.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c -o $@ $<
-include $(CLIENT_OBJS:.o=.d)

all: build/etlantic
install: install-client
uninstall: uninstall-client
install-client: build/etlantic
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(bindir)/etlantic'
uninstall-client:
	rm -f '$(DESTDIR)$(bindir)/etlantic'
.PHONY: install-client uninstall-client

endif

export PG_CONFIG WERROR
.PHONY: $(SCRIPTED_GOALS)

test:
	@test/scripts/install-packages build test
	@test/scripts/run-tests $(TESTS)

soak:
	@test/scripts/install-packages build test
	@ETLANTIC_SOAK=1 TEST_TIMEOUT=3600 test/scripts/run-tests serve_http faults volume sink_replication_soak

sanitize:
	@test/scripts/install-packages build test sanitize
	@ETLANTIC_BUILD=sanitize test/scripts/run-tests $(TESTS)

cassert:
	@test/scripts/install-packages build test cassert
	@test/scripts/run-cassert $(TESTS)

fuzz:
	@test/scripts/install-packages build sanitize
	@test/scripts/run-fuzzers $(TARGETS)

upstream:
	@test/scripts/install-packages build upstream
	@test/scripts/run-upstream

neighbours:
	@test/scripts/install-packages build test neighbours
	@test/scripts/run-tests neighbours

clickhouse:
	@test/scripts/install-packages build test
	@test/scripts/install-engines clickhouse
	@ETLANTIC_CHDB=$$(bash -c '. test/scripts/common.sh && cache_folder')/chdb/node_modules/chdb \
		test/scripts/run-tests ddl_dialects

pg-upgrade:
	@test/scripts/install-packages build test
	@test/scripts/run-pg-upgrade $(TO)

dist:
	@test/scripts/package dist

deb:
	@test/scripts/install-packages build deb
	@test/scripts/package deb

check-packages:
	@test/scripts/install-packages build deb
	@test/scripts/check-packages

demo:
	@test/scripts/install-packages build
	@test/scripts/with-server psql --quiet --file=test/demo.sql
	@echo 'To open the web app on this data, run "make demo-app".'

demo-app:
	@test/scripts/install-packages build
	@test/scripts/with-server sh -c 'psql --file=test/demo.sql >/dev/null 2>&1 && etlantic serve --listen 0'

bench:
	@test/scripts/install-packages build bench
	@test/scripts/run-benchmarks $(BENCH)

lint:
	@test/scripts/install-packages build lint
	@test/scripts/lint $(FILES)

format:
	@test/scripts/install-packages lint
	@test/scripts/lint --format $(FILES)
