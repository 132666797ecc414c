## Tryst's part of MPICH's Makefile.am; maint/graft puts it in as netmod/tryst/Makefile.mk.

tryst_cppflags = -D_GNU_SOURCE -I$(top_srcdir)/%D% -I$(top_srcdir)/%D%/include \
    -I$(top_srcdir)/%D%/src $(TRYST_CPPFLAGS) $(AM_CPPFLAGS)
tryst_cflags = -std=gnu23 $(AM_CFLAGS) $(TRYST_CFLAGS)

bin_PROGRAMS += tryst-info tryst-bench
man1_MANS = %D%/man/tryst-info.1 %D%/man/tryst-bench.1

tryst_info_CPPFLAGS = $(tryst_cppflags)
tryst_info_CFLAGS = $(tryst_cflags)
tryst_info_LDADD = libtrystcore.la lib/lib@MPILIBNAME@.la
tryst_info_SOURCES = %D%/src/tools/info/main.c %D%/src/tools/info/checks.c %D%/src/tools/info/output.c

tryst_bench_CFLAGS = $(tryst_cflags)
tryst_bench_LDADD = lib/lib@MPILIBNAME@.la
tryst_bench_SOURCES = %D%/src/tools/bench/main.c %D%/src/tools/bench/cases.c \
    %D%/src/tools/bench/check.c %D%/src/tools/bench/check_steps.c

## For libmpifort, if MPICH builds mpi_f08: see maint/patches/fixes/array-sections-build.patch.
tryst_fortran_sources = \
    %D%/src/fortran/peers.c \
    %D%/src/fortran/retype.c \
    %D%/src/fortran/shape.c \
    %D%/src/fortran/stage.c

## The core knows nothing of MPICH, so that tryst-info can link it too.
noinst_LTLIBRARIES += libtrystcore.la libtryst.la
pmpi_convenience_libs += libtryst.la

## These have MPICH's own binary interface, so they stay out of a library with the standard's.
noinst_LTLIBRARIES += libtrystexports.la
mpi_convenience_libs += libtrystexports.la
libtrystexports_la_CPPFLAGS = $(libtryst_la_CPPFLAGS)
libtrystexports_la_CFLAGS = $(tryst_cflags)
libtrystexports_la_SOURCES = %D%/src/netmod/coll/exports.c \
    %D%/src/netmod/pt2pt/exports.c %D%/src/netmod/rma/exports.c

libtrystcore_la_CPPFLAGS = $(tryst_cppflags)
libtrystcore_la_CFLAGS = $(tryst_cflags)
libtrystcore_la_LIBADD = -ldl -lpthread

libtryst_la_CPPFLAGS = $(tryst_cppflags) -I$(top_srcdir)/src/mpi/datatype/typerep/dataloop
libtryst_la_CFLAGS = $(tryst_cflags)
libtryst_la_LIBADD = libtrystcore.la
libtryst_la_SOURCES = \
    %D%/src/netmod/coll/calls.c \
    %D%/src/netmod/coll/collectives.c \
    %D%/src/netmod/coll/forms.c \
    %D%/src/netmod/fixes/agreement.c \
    %D%/src/netmod/fixes/ch3_windows.c \
    %D%/src/netmod/fixes/dead_senders.c \
    %D%/src/netmod/fixes/external32.c \
    %D%/src/netmod/fixes/nodes.c \
    %D%/src/netmod/fixes/partitioned.c \
    %D%/src/netmod/fixes/request_limit.c \
    %D%/src/netmod/fixes/signature.c \
    %D%/src/netmod/fixes/unreceived.c \
    %D%/src/netmod/module.c \
    %D%/src/netmod/mpich/datatype.c \
    %D%/src/netmod/mpich/errors.c \
    %D%/src/netmod/mpich/hooks.c \
    %D%/src/netmod/mpich/pmi.c \
    %D%/src/netmod/mpich/pvars.c \
    %D%/src/netmod/mpich/queues.c \
    %D%/src/netmod/mpich/reductions.c \
    %D%/src/netmod/mpich/request.c \
    %D%/src/netmod/mpich/settings.c \
    %D%/src/netmod/mpich/window_memory.c \
    %D%/src/netmod/peer/contact.c \
    %D%/src/netmod/peer/foreign.c \
    %D%/src/netmod/peer/peer.c \
    %D%/src/netmod/peer/pending_acks.c \
    %D%/src/netmod/peer/successor.c \
    %D%/src/netmod/progress/freed_types.c \
    %D%/src/netmod/progress/loop.c \
    %D%/src/netmod/progress/periodic.c \
    %D%/src/netmod/progress/stuck.c \
    %D%/src/netmod/progress/thread.c \
    %D%/src/netmod/pt2pt/arrival.c \
    %D%/src/netmod/pt2pt/calls.c \
    %D%/src/netmod/pt2pt/completion.c \
    %D%/src/netmod/pt2pt/packet.c \
    %D%/src/netmod/pt2pt/records.c \
    %D%/src/netmod/pt2pt/recv.c \
    %D%/src/netmod/pt2pt/rendezvous.c \
    %D%/src/netmod/pt2pt/send.c \
    %D%/src/netmod/report.c \
    %D%/src/netmod/rma/callbacks.c \
    %D%/src/netmod/rma/operations.c \
    %D%/src/netmod/rma/synchronisation.c \
    %D%/src/netmod/rma/windows.c \
    %D%/src/netmod/vc.c

libtrystcore_la_SOURCES = \
    %D%/src/bootstrap/directory.c \
    %D%/src/bootstrap/exchange.c \
    %D%/src/bootstrap/fabrics.c \
    %D%/src/bootstrap/interfaces.c \
    %D%/src/bootstrap/launcher.c \
    %D%/src/bootstrap/libraries.c \
    %D%/src/bootstrap/options.c \
    %D%/src/coll/alltoall.c \
    %D%/src/coll/cells.c \
    %D%/src/coll/engine.c \
    %D%/src/coll/gather.c \
    %D%/src/coll/hierarchy.c \
    %D%/src/coll/liveness.c \
    %D%/src/coll/memory.c \
    %D%/src/coll/operands.c \
    %D%/src/coll/packed.c \
    %D%/src/coll/plan.c \
    %D%/src/coll/receive.c \
    %D%/src/coll/reduce.c \
    %D%/src/coll/scan.c \
    %D%/src/coll/send.c \
    %D%/src/coll/team.c \
    %D%/src/datatype/blocks.c \
    %D%/src/datatype/data.c \
    %D%/src/datatype/encoding.c \
    %D%/src/datatype/items.c \
    %D%/src/datatype/reduction.c \
    %D%/src/datatype/typemap.c \
    %D%/src/lmt/bounce.c \
    %D%/src/lmt/choice.c \
    %D%/src/lmt/cookie.c \
    %D%/src/lmt/copy.c \
    %D%/src/lmt/describe.c \
    %D%/src/lmt/engine.c \
    %D%/src/lmt/get.c \
    %D%/src/lmt/handshake.c \
    %D%/src/lmt/latch.c \
    %D%/src/lmt/move.c \
    %D%/src/lmt/offer.c \
    %D%/src/lmt/put.c \
    %D%/src/lmt/split.c \
    %D%/src/lmt/transfer.c \
    %D%/src/progress/background.c \
    %D%/src/progress/failure_detector.c \
    %D%/src/progress/keepalive.c \
    %D%/src/progress/lock.c \
    %D%/src/progress/poller.c \
    %D%/src/progress/quota.c \
    %D%/src/progress/wait_policy.c \
    %D%/src/pt2pt/coalescing.c \
    %D%/src/pt2pt/eager_choice.c \
    %D%/src/pt2pt/match.c \
    %D%/src/pt2pt/offers.c \
    %D%/src/pt2pt/stream.c \
    %D%/src/rma/access.c \
    %D%/src/rma/active.c \
    %D%/src/rma/attached.c \
    %D%/src/rma/completion.c \
    %D%/src/rma/direct.c \
    %D%/src/rma/layout.c \
    %D%/src/rma/message.c \
    %D%/src/rma/origin.c \
    %D%/src/rma/passive.c \
    %D%/src/rma/target.c \
    %D%/src/rma/window.c \
    %D%/src/transport/net/inbound.c \
    %D%/src/transport/net/liveness.c \
    %D%/src/transport/net/network.c \
    %D%/src/transport/net/outbound.c \
    %D%/src/transport/shm/attach.c \
    %D%/src/transport/shm/doorbell.c \
    %D%/src/transport/shm/pool.c \
    %D%/src/transport/shm/shm.c \
    %D%/src/util/chooser.c \
    %D%/src/util/copy.c \
    %D%/src/util/counters.c \
    %D%/src/util/devices.c \
    %D%/src/util/environment.c \
    %D%/src/util/error.c \
    %D%/src/util/library.c \
    %D%/src/util/system.c \
    %D%/src/util/text.c \
    %D%/src/util/thread.c

if TRYST_PMIX
libtrystcore_la_SOURCES += %D%/src/bootstrap/pmix.c
endif

if TRYST_UCX
libtrystcore_la_SOURCES += \
    %D%/src/transport/ucx/context.c \
    %D%/src/transport/ucx/endpoint.c \
    %D%/src/transport/ucx/rma.c \
    %D%/src/transport/ucx/worker.c
endif

if TRYST_OFI
libtrystcore_la_SOURCES += \
    %D%/src/transport/ofi/endpoint.c \
    %D%/src/transport/ofi/messages.c \
    %D%/src/transport/ofi/provider.c \
    %D%/src/transport/ofi/rma.c
endif
