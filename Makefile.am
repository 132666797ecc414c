# MPICH's own Makefile compiles Tryst into libmpi: see maint/netmod.mk.
MPICH_MAKE = $(MAKE) -C mpich/build TRYST_CPPFLAGS='$(LIBRARY_CPPFLAGS)' TRYST_CFLAGS='-g $(WARNINGS)'

all-local: mpich/source/tryst.grafted
	+$(MPICH_MAKE)

mpich/source/tryst.grafted: $(srcdir)/maint/netmod.mk $(srcdir)/src/netmod/nemesis/settings.c \
    $(wildcard $(srcdir)/maint/patches/*.patch)
	$(srcdir)/maint/graft mpich/source tryst_config.h

install-exec-local:
	+$(MPICH_MAKE) install

uninstall-local:
	+$(MPICH_MAKE) uninstall

clean-local:
	+$(MPICH_MAKE) clean
	rm -rf stage test/bin test/logs

distclean-local:
	rm -rf mpich

# Tests. The MPI tests run on a staged installation.

TEST_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g $(WARNINGS)
UNIT_COMPILE = mkdir -p test/bin && $(CC) $(TEST_FLAGS) -I$(srcdir)/include -I$(srcdir)/src -o $@ $(filter %.c,$^)
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
STAGE = $(abs_builddir)/stage
core_headers = $(wildcard $(srcdir)/include/tryst/*.h $(srcdir)/src/*/*.h $(srcdir)/src/netmod/shm/*.h)
unit_support = $(core_headers) $(wildcard $(srcdir)/test/check.[ch] $(srcdir)/src/support/*.c)
engine_sources = $(wildcard $(srcdir)/src/lmt/*.c) \
    $(patsubst %,$(srcdir)/src/netmod/%.c,network inbound outbound watch probe stream burst)

test/bin/engine: $(wildcard $(srcdir)/test/unit/str*.[ch]) $(srcdir)/test/unit/engine.c $(engine_sources) $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/decoders: $(srcdir)/test/fuzz/decoders.c $(engine_sources) $(unit_support)
	$(UNIT_COMPILE:$(CC)=clang) $(SANITIZE) -fsanitize=fuzzer

test/bin/burst: $(srcdir)/test/unit/burst.c $(srcdir)/src/netmod/burst.c $(unit_support)
	$(UNIT_COMPILE) $(SANITIZE)

test/bin/fastbox: $(srcdir)/test/unit/fastbox.c $(unit_support)
	$(UNIT_COMPILE) -fsanitize=thread -pthread

test/bin/demanding.so: $(srcdir)/test/shim/demanding.c $(unit_support)
	mkdir -p test/bin
	$(CC) $(TEST_FLAGS) $(LIBRARY_CPPFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $< $(srcdir)/test/check.c -ldl

staged: all
	+$(MPICH_MAKE) install DESTDIR='$(STAGE)' >mpich/stage.log 2>&1 || { tail mpich/stage.log; exit 1; }

test/bin/mpi-test: $(wildcard $(srcdir)/test/mpi/*.[ch] $(srcdir)/test/check.[ch]) | staged
	mkdir -p test/bin
	$(CC) $(TEST_FLAGS) -O3 -isystem '$(STAGE)$(includedir)' -o $@ $(filter %.c,$^) \
	    -L'$(STAGE)$(libdir)' -Wl,-rpath,'$(STAGE)$(libdir)' -lmpi -pthread -ldl

network_libraries = $(filter-out no,$(HAVE_UCX:yes=ucx) $(HAVE_OFI:yes=ofi))
TEST_SETTINGS = BIN='$(abs_builddir)/test/bin' MPIEXEC='$(STAGE)$(bindir)/mpiexec' \
    LIBRARIES='$(network_libraries)'

check-local: $(addprefix test/bin/,engine decoders burst fastbox mpi-test) \
    $(if $(filter ofi,$(network_libraries)),test/bin/demanding.so)
	$(TEST_SETTINGS) $(srcdir)/test/run

check-verbs: test/bin/mpi-test
	$(srcdir)/test/verbs/guest env $(TEST_SETTINGS) ONLY="$$ONLY" $(abs_top_srcdir)/test/verbs/run

check-mpich: staged
	$(TEST_SETTINGS) $(srcdir)/test/mpich-suite '$(STAGE)' '$(includedir)' '$(libdir)'

check-clients: staged
	$(TEST_SETTINGS) $(srcdir)/test/clients '$(STAGE)$(libdir)'

lint: test/bin/mpi-test
	LIBRARY_CPPFLAGS='$(LIBRARY_CPPFLAGS)' $(srcdir)/maint/lint '$(STAGE)$(includedir)'

.PHONY: staged check-verbs check-mpich check-clients lint
