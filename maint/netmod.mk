## Tryst's part of MPICH's Makefile.am; maint/graft puts it in as netmod/tryst/Makefile.mk.

noinst_LTLIBRARIES += libtryst.la
pmpi_convenience_libs += libtryst.la

libtryst_la_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/%D% -I$(top_srcdir)/%D%/include \
    -I$(top_srcdir)/%D%/src -I$(top_srcdir)/src/mpi/datatype/typerep/dataloop \
    $(TRYST_CPPFLAGS) $(AM_CPPFLAGS)
libtryst_la_CFLAGS = $(AM_CFLAGS) $(TRYST_CFLAGS)
libtryst_la_LIBADD = -ldl -lpthread
libtryst_la_SOURCES = \
    %D%/src/lmt/choice.c \
    %D%/src/lmt/cookie.c \
    %D%/src/lmt/copy.c \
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
    %D%/src/netmod/inbound.c \
    %D%/src/netmod/interfaces.c \
    %D%/src/netmod/library.c \
    %D%/src/netmod/nemesis/contact.c \
    %D%/src/netmod/nemesis/datatype.c \
    %D%/src/netmod/nemesis/eager_get.c \
    %D%/src/netmod/nemesis/errors.c \
    %D%/src/netmod/nemesis/exchange.c \
    %D%/src/netmod/nemesis/libraries.c \
    %D%/src/netmod/nemesis/module.c \
    %D%/src/netmod/nemesis/peers.c \
    %D%/src/netmod/nemesis/progress.c \
    %D%/src/netmod/nemesis/pvars.c \
    %D%/src/netmod/nemesis/receive.c \
    %D%/src/netmod/nemesis/rendezvous.c \
    %D%/src/netmod/nemesis/send.c \
    %D%/src/netmod/nemesis/settings.c \
    %D%/src/netmod/nemesis/windows.c \
    %D%/src/netmod/network.c \
    %D%/src/netmod/outbound.c \
    %D%/src/netmod/patience.c \
    %D%/src/netmod/shm/attach.c \
    %D%/src/netmod/shm/shm.c \
    %D%/src/netmod/stream.c \
    %D%/src/support/copy.c \
    %D%/src/support/counters.c \
    %D%/src/support/error.c \
    %D%/src/support/system.c

if TRYST_UCX
libtryst_la_SOURCES += \
    %D%/src/netmod/ucx/context.c \
    %D%/src/netmod/ucx/endpoint.c \
    %D%/src/netmod/ucx/rma.c \
    %D%/src/netmod/ucx/worker.c
endif

if TRYST_OFI
libtryst_la_SOURCES += \
    %D%/src/netmod/ofi/endpoint.c \
    %D%/src/netmod/ofi/messages.c \
    %D%/src/netmod/ofi/provider.c \
    %D%/src/netmod/ofi/rma.c
endif
