# make -j compiles lwIP's core with gcc. The check links some of it into a program, and runs that.

prepare() {
  mkdir arch
  touch arch/cc.h
  printf '#define %s\n' 'NO_SYS 1' 'SYS_LIGHTWEIGHT_PROT 0' 'LWIP_NETCONN 0' 'LWIP_SOCKET 0' >lwipopts.h
  core=$HOME/lwip/core
  objects=$({
    printf '%s\n' def.c inet_chksum.c
    cd "$core" && ls -- *.c ipv4/*.c
  } | awk '!seen[$0]++' | head -n "$units" | sed 's,.*/,,; s/c$/o/' | xargs)
  cat >Makefile <<END
VPATH = $core $core/ipv4
CC = gcc
CFLAGS = -I. -I$HOME/lwip/include
liblwip.a: $objects ; ar rcs \$@ \$^
END
}

work() {
  make --silent --jobs="$clients"
}

check() {
  expect "the number of objects" "$units" "$(/usr/bin/ar t liblwip.a | wc -l)"
  cat >sum.c <<'END'
#include <stdio.h>
#include "lwip/inet_chksum.h"
int main(void) { printf("%04x\n", lwip_htons(inet_chksum("\x00\x01\xf2\x03\xf4\xf5\xf6\xf7", 8))); }
END
  gcc -I. -I"$HOME/lwip/include" sum.c liblwip.a -o sum
  expect "the checksum" 220d "$(./sum)"
}
