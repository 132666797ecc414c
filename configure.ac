AC_INIT([Tryst], [0.1.0], [], [tryst])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([include/tryst/transport.h])
AM_INIT_AUTOMAKE([foreign -Wall -Wno-portability -Wno-override tar-ustar])

AS_CASE([`uname -s`], [Linux], [], [AC_MSG_ERROR([Tryst runs on Linux only.])])

dnl MPICH hands CFLAGS on to mpicc, so it gets the user's own and not Autoconf's default.
user_cflags=$CFLAGS
AC_PROG_CC
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[static_assert(__GNUC__ >= 16 && __STDC_VERSION__ >= 202311L);]])], [],
    [AC_MSG_ERROR([Tryst needs GCC 16 or later, in its default of C23. Name one with CC=.])])

AC_ARG_WITH([mpich],
    [AS_HELP_STRING([--with-mpich=TARBALL|DIR],
        [build from this MPICH release, which is left untouched (default: download 4.2.1)])],
    [AS_CASE([$withval], [yes|no|""],
        [AC_MSG_ERROR([--with-mpich takes the tarball or the directory of an MPICH release.])])])
AC_ARG_WITH([mpich-options],
    [AS_HELP_STRING([--with-mpich-options=OPTIONS],
        [pass these to MPICH's configure; quote an option that holds spaces])],
    [AS_CASE([$withval], [yes|no], [with_mpich_options=])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [stop at a warning in Tryst's source])])
AC_ARG_ENABLE([assertions],
    [AS_HELP_STRING([--enable-assertions], [check Tryst's invariants at run time, at some cost])])
AS_IF([test "$enable_assertions" = yes], [ASSERTIONS=-DTRYST_ASSERTIONS])
AC_SUBST([ASSERTIONS])

dnl TRYST_LIBRARY(OPTION, MACRO, HEADER, SONAME, VERSION TEST, OLDEST VERSION, DEBIAN PACKAGE)
dnl Tryst loads the library when it needs it, so only the header and the path matter here.
dnl If DIR has no headers, the system's serve: both libraries keep their binary interface.
AC_DEFUN([TRYST_LIBRARY], [
    AC_ARG_WITH([$1],
        [AS_HELP_STRING([--with-$1@<:@=DIR@:>@], [use $1, installed in DIR (default: if found)])],
        [], [with_$1=check])
    $1_found=no $1_path=$4 $1_cppflags=
    AS_CASE([$with_$1], [no|yes|check], [], [
        $1_dir=`cd "$with_$1" && pwd` || AC_MSG_ERROR([--with-$1: $with_$1 is no directory.])
        AS_CASE([$$1_dir], [/usr], [], [$1_cppflags="-isystem $$1_dir/include"])
        $1_path=
        for file in "$$1_dir/lib/$4" "$$1_dir/lib64/$4" "$$1_dir"/lib/*-linux-*/$4; do
            AS_IF([test -e "$file"], [$1_path=$file; break])
        done
        AS_IF([test -z "$$1_path"], [AC_MSG_ERROR([--with-$1: $with_$1 holds no lib/$4.])])])
    AS_IF([test "$with_$1" != no], [
        AC_MSG_CHECKING([for $1 $6 or later])
        saved_cppflags=$CPPFLAGS
        CPPFLAGS="$$1_cppflags $CPPFLAGS"
        AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <$3>
            static_assert($5, "too old");]])], [$1_found=yes])
        CPPFLAGS=$saved_cppflags
        AC_MSG_RESULT([$$1_found])])
    AS_IF([test $$1_found = yes], [
        AC_SUBST([DEFINE_$2_LIBRARY], ["[#]define TRYST_$2_LIBRARY \"$$1_path\""])
        LIBRARY_CPPFLAGS="$LIBRARY_CPPFLAGS $$1_cppflags"
        $1_summary="yes ($$1_path)"
    ], [
        $1_summary=no
        AS_CASE([$with_$1], [no|check], [],
            [AC_MSG_ERROR([The headers of $1 $6 or later were not found. Install them (Debian: $7), or pass --with-$1=DIR.])])])
])
TRYST_LIBRARY([ucx], [UCX], [ucp/api/ucp.h], [libucp.so.0],
    [UCP_API_VERSION >= UCP_VERSION(1, 13)], [1.13], [libucx-dev])
TRYST_LIBRARY([libfabric], [OFI], [rdma/fabric.h], [libfabric.so.1],
    [FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 17)], [1.17], [libfabric-dev])

AC_ARG_WITH([pmix],
    [AS_HELP_STRING([--with-pmix], [start under PMIx, with the libpmix that pkg-config finds (default: if found)])],
    [], [with_pmix=check])
pmix_summary=no
AS_CASE([$with_pmix], [no], [], [yes|check], [
    AS_IF([pkg-config --atleast-version=3 pmix], [
        pmix_include=`pkg-config --variable=includedir pmix`
        pmix_summary=`pkg-config --variable=libdir pmix`/libpmix.so.2
        AC_SUBST([DEFINE_PMIX_LIBRARY], ["[#]define TRYST_PMIX_LIBRARY \"$pmix_summary\""])
        AC_SUBST([DEFINE_PMIX_HEADER], ["[#]define TRYST_PMIX_HEADER \"$pmix_include/pmix.h\""])
        AS_CASE([$pmix_include], [/usr/include], [], [LIBRARY_CPPFLAGS="$LIBRARY_CPPFLAGS -isystem $pmix_include"])
    ], [test "$with_pmix" = yes],
        [AC_MSG_ERROR([pkg-config finds no pmix 3 or later. Install it (Debian: libpmix-dev), or set PKG_CONFIG_PATH.])])],
    [AC_MSG_ERROR([--with-pmix takes no directory. Name it in PKG_CONFIG_PATH.])])

WARNINGS="-Wall -Wextra -Wmissing-prototypes -Wstrict-prototypes -Wshadow"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])
AC_SUBST([LIBRARY_CPPFLAGS])
AC_SUBST([HAVE_UCX], [$ucx_found])
AC_SUBST([HAVE_OFI], [$libfabric_found])

"$srcdir/maint/get-mpich" mpich/source ${with_mpich:+"$with_mpich"} ||
    AC_MSG_ERROR([no MPICH to build: see above.])

AC_CONFIG_FILES([Makefile tryst_config.h:maint/tryst_config.h.in])
AC_OUTPUT

CC=$CC CFLAGS=$user_cflags "$srcdir/maint/configure-mpich" "$with_mpich_options" \
    --prefix="$prefix" --exec-prefix="$exec_prefix" --bindir="$bindir" --libdir="$libdir" \
    --includedir="$includedir" --datarootdir="$datarootdir" --sysconfdir="$sysconfdir" \
    --mandir="$mandir" ||
    AC_MSG_ERROR([MPICH could not be configured: see above, and mpich/build/config.log.])

has_binding() {
    grep -q "define HAVE_${1}_BINDING" mpich/build/src/include/mpichconf.h && echo yes || echo no
}
cat <<SUMMARY

Tryst $PACKAGE_VERSION is configured.
  MPICH          `"$srcdir/maint/mpich-version" mpich/source`
  prefix         $prefix
  shared memory  yes
  UCX            $ucx_summary
  libfabric      $libfabric_summary
  PMIx           $pmix_summary
  Fortran        `has_binding FORTRAN`
  C++            `has_binding CXX`
Next: make && make install
SUMMARY
