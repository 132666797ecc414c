## Tryst's part of MPICH's Makefile.am; maint/graft puts it in as netmod/tryst/Makefile.mk.

tryst_cppflags = -D_GNU_SOURCE -I$(top_srcdir)/%D% -I$(top_srcdir)/%D%/include \
    -I$(top_srcdir)/%D%/src $(TRYST_CPPFLAGS) $(AM_CPPFLAGS)
tryst_cflags = $(AM_CFLAGS) $(TRYST_CFLAGS)

bin_PROGRAMS += tryst-info tryst-bench
man1_MANS = %D%/man/tryst-info.1 %D%/man/tryst-bench.1

tryst_info_CPPFLAGS = $(tryst_cppflags)
tryst_info_CFLAGS = $(tryst_cflags)
tryst_info_LDADD = libtrystcore.la lib/lib@MPILIBNAME@.la
tryst_info_SOURCES = %D%/src/tools/info/main.c %D%/src/tools/info/checks.c %D%/src/tools/info/output.c

tryst_bench_CFLAGS = $(tryst_cflags)
tryst_bench_LDADD = lib/lib@MPILIBNAME@.la
tryst_bench_SOURCES = %D%/src/tools/bench/main.c %D%/src/tools/bench/cases.c

## The core knows nothing of MPICH, so that tryst-info can link it too.
noinst_LTLIBRARIES += libtrystcore.la libtryst.la
pmpi_convenience_libs += libtryst.la

libtrystcore_la_CPPFLAGS = $(tryst_cppflags)
libtrystcore_la_CFLAGS = $(tryst_cflags)
libtrystcore_la_LIBADD = -ldl

libtryst_la_CPPFLAGS = $(tryst_cppflags) -I$(top_srcdir)/src/mpi/datatype/typerep/dataloop
libtryst_la_CFLAGS = $(tryst_cflags)
libtryst_la_LIBADD = libtrystcore.la -lpthread
libtryst_la_SOURCES = \
    %D%/src/netmod/nemesis/absentees.c \
    %D%/src/netmod/nemesis/agreement.c \
    %D%/src/netmod/nemesis/answers.c \
    %D%/src/netmod/nemesis/chores.c \
    %D%/src/netmod/nemesis/collectives.c \
    %D%/src/netmod/nemesis/contact.c \
    %D%/src/netmod/nemesis/datatype.c \
    %D%/src/netmod/nemesis/eager_get.c \
    %D%/src/netmod/nemesis/errors.c \
    %D%/src/netmod/nemesis/exchange.c \
    %D%/src/netmod/nemesis/libraries.c \
    %D%/src/netmod/nemesis/meeting.c \
    %D%/src/netmod/nemesis/module.c \
    %D%/src/netmod/nemesis/peers.c \
    %D%/src/netmod/nemesis/progress.c \
    %D%/src/netmod/nemesis/pvars.c \
    %D%/src/netmod/nemesis/receive.c \
    %D%/src/netmod/nemesis/rendezvous.c \
    %D%/src/netmod/nemesis/report.c \
    %D%/src/netmod/nemesis/send.c \
    %D%/src/netmod/nemesis/settings.c \
    %D%/src/netmod/nemesis/shortcuts.c \
    %D%/src/netmod/nemesis/stuck.c \
    %D%/src/netmod/nemesis/windows.c

libtrystcore_la_SOURCES = \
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
    %D%/src/lmt/stage.c \
    %D%/src/lmt/transfer.c \
    %D%/src/netmod/burst.c \
    %D%/src/netmod/directory.c \
    %D%/src/netmod/doorbell.c \
    %D%/src/netmod/fabrics.c \
    %D%/src/netmod/inbound.c \
    %D%/src/netmod/interfaces.c \
    %D%/src/netmod/library.c \
    %D%/src/netmod/network.c \
    %D%/src/netmod/options.c \
    %D%/src/netmod/outbound.c \
    %D%/src/netmod/patience.c \
    %D%/src/netmod/probe.c \
    %D%/src/netmod/quota.c \
    %D%/src/netmod/shm/attach.c \
    %D%/src/netmod/shm/board.c \
    %D%/src/netmod/shm/shm.c \
    %D%/src/netmod/stream.c \
    %D%/src/netmod/watch.c \
    %D%/src/support/copy.c \
    %D%/src/support/counters.c \
    %D%/src/support/error.c \
    %D%/src/support/system.c \
    %D%/src/support/text.c

if TRYST_UCX
libtrystcore_la_SOURCES += \
    %D%/src/netmod/ucx/context.c \
    %D%/src/netmod/ucx/endpoint.c \
    %D%/src/netmod/ucx/rma.c \
    %D%/src/netmod/ucx/worker.c
endif

if TRYST_OFI
libtrystcore_la_SOURCES += \
    %D%/src/netmod/ofi/endpoint.c \
    %D%/src/netmod/ofi/messages.c \
    %D%/src/netmod/ofi/provider.c \
    %D%/src/netmod/ofi/rma.c
endif
