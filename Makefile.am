# MPICH's own Makefile compiles Tryst into libmpi: see maint/netmod.mk.
MPICH_MAKE = $(MAKE) -C mpich/build TRYST_CPPFLAGS='$(LIBRARY_CPPFLAGS)' TRYST_CFLAGS='-g $(WARNINGS) $(ASSERTIONS)'

all-local: mpich/source/tryst.grafted
	+$(MPICH_MAKE)

# A changed patch needs a fresh copy of MPICH, which configure makes.
CONFIG_STATUS_DEPENDENCIES = $(srcdir)/maint/mpich-options $(wildcard $(srcdir)/maint/patches/*/*.patch)

mpich/source/tryst.grafted: $(srcdir)/maint/netmod.mk $(srcdir)/src/netmod/mpich/settings.c $(srcdir)/include/tryst
	$(srcdir)/maint/graft mpich/source tryst_config.h

install-exec-local:
	+$(MPICH_MAKE) install

modulefile = $(DESTDIR)$(datadir)/modulefiles/tryst/$(VERSION)

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(datadir)/modulefiles/tryst'
	sed $(foreach folder,prefix bindir libdir mandir,-e 's|@$(folder)@|$($(folder))|') \
	    $(srcdir)/maint/modulefile.in >'$(modulefile)'
	chmod 644 '$(modulefile)'

installcheck-local:
	$(srcdir)/test/installed '$(prefix)'

# MPICH does not take back its own manual.
uninstall-local:
	+$(MPICH_MAKE) uninstall
	rm -f '$(modulefile)' $(patsubst %,'$(DESTDIR)$(datarootdir)/doc/mpich/%.pdf',user install)
	find mpich/source/man -type f -printf '$(DESTDIR)$(mandir)/%P\0' | xargs -0 rm -f
	find mpich/source/www -type f -printf '$(DESTDIR)$(datarootdir)/doc/mpich/%P\0' | xargs -0 rm -f

EXTRA_DIST = CHANGELOG.md COPYRIGHT README.md autogen.sh .ci .clang-format .clang-tidy docs examples include maint src test

dist-hook:
	rm -rf $(distdir)/test/bin $(distdir)/test/logs

clean-local:
	+$(MPICH_MAKE) clean
	rm -rf stage bench test/bin test/logs

distclean-local: clean-local
	rm -rf mpich

# Tests. The MPI tests run on a staged installation.

TEST_FLAGS = -std=gnu23 -D_GNU_SOURCE -O2 -g $(WARNINGS)
UNIT_COMPILE = mkdir -p test/bin && $(CC) $(TEST_FLAGS) -DTRYST_ASSERTIONS -I$(srcdir)/include -I$(srcdir)/src -o $@ $(filter %.c,$^)
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
STAGE = $(abs_builddir)/stage
core_headers = $(wildcard $(srcdir)/include/tryst/*.h $(srcdir)/src/*/*.h $(srcdir)/src/transport/*/*.h)
unit_support = $(core_headers) $(wildcard $(srcdir)/test/check.[ch] $(srcdir)/src/util/*.c)
engine_sources = $(wildcard $(srcdir)/src/lmt/*.c $(srcdir)/src/pt2pt/*.c $(srcdir)/src/transport/net/*.c)

test/bin/engine: $(wildcard $(srcdir)/test/unit/str*.[ch]) $(srcdir)/test/unit/engine.c $(engine_sources) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/offers: $(srcdir)/test/unit/offers.c $(engine_sources) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/collectives: $(wildcard $(srcdir)/test/unit/cluster.[ch] $(srcdir)/src/coll/*.c $(srcdir)/src/datatype/*.c) \
    $(addprefix $(srcdir)/,test/unit/collectives.c src/pt2pt/match.c src/pt2pt/eager_choice.c) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/decoders: $(srcdir)/test/fuzz/decoders.c $(engine_sources) $(unit_support)
	$(UNIT_COMPILE:$(CC)=clang-22) $(SANITIZE) -fsanitize=fuzzer

test/bin/coalescing test/bin/match test/bin/eager_choice: test/bin/%: $(srcdir)/test/unit/%.c $(srcdir)/src/pt2pt/%.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/typemap: $(srcdir)/test/unit/typemap.c $(wildcard $(srcdir)/src/datatype/*.c) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/lock test/bin/background: test/bin/%: $(srcdir)/test/unit/%.c $(srcdir)/src/progress/lock.c \
    $(srcdir)/src/progress/background.c $(unit_support)
	$(UNIT_COMPILE) -fsanitize=thread -pthread

test/bin/quota: $(srcdir)/test/unit/quota.c $(srcdir)/src/progress/quota.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/wait_policy: $(srcdir)/test/unit/wait_policy.c $(srcdir)/src/progress/wait_policy.c \
    $(srcdir)/src/progress/quota.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/attached: $(srcdir)/test/unit/attached.c $(srcdir)/src/rma/attached.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/pool: $(srcdir)/test/unit/pool.c $(srcdir)/src/transport/shm/pool.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/exchange: $(srcdir)/test/unit/exchange.c $(addprefix $(srcdir)/src/bootstrap/,exchange.c interfaces.c) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE) -pthread

test/bin/directory: $(srcdir)/test/unit/directory.c $(srcdir)/src/bootstrap/directory.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/fastbox: $(srcdir)/test/unit/fastbox.c $(unit_support)
	$(UNIT_COMPILE) -fsanitize=thread -pthread

test/bin/demanding.so: $(srcdir)/test/shim/demanding.c $(unit_support)
	mkdir -p test/bin
	$(CC) $(TEST_FLAGS) $(LIBRARY_CPPFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $< $(srcdir)/test/check.c -ldl

staged: all
	+$(MPICH_MAKE) install DESTDIR='$(STAGE)' >mpich/stage.log 2>&1 || { tail mpich/stage.log; exit 1; }

mpi_test_sources = $(wildcard $(srcdir)/test/mpi/*.[ch] $(srcdir)/test/check.[ch])
MPI_COMPILE = mkdir -p test/bin && $(CC) $(TEST_FLAGS) -O3 -isystem '$(STAGE)$(includedir)' -o $@ $(filter %.c,$^) \
    -L'$(STAGE)$(libdir)' -Wl,--enable-new-dtags,-rpath,'$(STAGE)$(libdir)' -lmpi -pthread -ldl

test/bin/mpi-test: $(mpi_test_sources) | staged
	$(MPI_COMPILE)

test/bin/mpi-test-sanitized: $(mpi_test_sources) | staged
	$(MPI_COMPILE) $(SANITIZE)

fortran_tests = $(if $(shell grep -s 'define HAVE_F08_BINDING' mpich/build/src/include/mpichconf.h), \
    test/bin/f08-sections test/bin/f08-corners)

test/bin/f08-%: $(srcdir)/test/fortran/%.f90 | staged
	mkdir -p test/bin
	'$(STAGE)$(bindir)/mpifort' -g -I'$(STAGE)$(includedir)' -L'$(STAGE)$(libdir)' -Wl,--enable-new-dtags -o $@ $<

network_libraries = $(filter-out no,$(HAVE_UCX:yes=ucx) $(HAVE_OFI:yes=ofi))
TEST_SETTINGS = BIN='$(abs_builddir)/test/bin' MPIEXEC='$(STAGE)$(bindir)/mpiexec' \
    LIBRARIES='$(network_libraries)' LD_LIBRARY_PATH='$(STAGE)$(libdir)'"$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"

check-local: $(addprefix test/bin/,engine collectives decoders coalescing match eager_choice offers typemap quota wait_policy pool attached exchange directory fastbox lock background) \
    test/bin/mpi-test $(fortran_tests) $(if $(filter ofi,$(network_libraries)),test/bin/demanding.so)
	$(TEST_SETTINGS) $(srcdir)/test/run

check-verbs: test/bin/mpi-test
	$(srcdir)/test/verbs/guest env $(TEST_SETTINGS) ONLY="$$ONLY" $(abs_top_srcdir)/test/verbs/run

# In a copy of MPICH's build, only Tryst's objects are made again.
check-sanitizers: test/bin/mpi-test-sanitized
	rm -rf mpich/sanitized
	cp -a mpich/build mpich/sanitized
	find mpich/sanitized -name 'libtryst*.lo' -delete
	+$(MPICH_MAKE:mpich/build=mpich/sanitized) TRYST_CFLAGS='-g -DTRYST_ASSERTIONS $(SANITIZE)' lib/libmpi.la >mpich/sanitized.log
	$(TEST_SETTINGS) $(srcdir)/test/sanitized '$(abs_builddir)/mpich/sanitized/lib/.libs'

check-mpich: staged
	$(TEST_SETTINGS) $(srcdir)/test/mpich-suite '$(STAGE)' '$(includedir)' '$(libdir)'

test/bin/psm3:
	micromamba create --yes --quiet --prefix '$(abs_builddir)/$@' --channel conda-forge impi_rt

check-cluster: test/bin/mpi-test | test/bin/psm3
	$(TEST_SETTINGS) $(srcdir)/test/cluster/run

check-clients: staged
	$(TEST_SETTINGS) $(srcdir)/test/clients '$(STAGE)$(includedir)' '$(STAGE)$(libdir)'

bench: staged
	$(srcdir)/maint/bench '$(STAGE)$(bindir)' '$(STAGE)$(libdir)'

lint: test/bin/mpi-test
	LIBRARY_CPPFLAGS='$(LIBRARY_CPPFLAGS)' $(srcdir)/maint/lint '$(STAGE)$(includedir)'

.PHONY: staged check-verbs check-sanitizers bench check-mpich check-clients check-cluster lint
