/* The memory that fuzz programs name. Each buffer has unmapped addresses on both sides, so that a
 * wild length gives EFAULT and does not damage the interpreter. The host reads this file too. */
#ifndef USER_FUZZ_LAYOUT_H
#define USER_FUZZ_LAYOUT_H

#define BUFFER_SIZE 0x4000L
#define BUFFER(index) (0x8000000000L + (index) * 0x100000L)

#define DATA BUFFER(0) /* a pattern, to be written from */
#define OUT BUFFER(1)  /* for output that must be the same on both kernels */
#define JUNK BUFFER(2) /* for output that may differ */
#define STAT BUFFER(3) /* for a struct stat: its links, mode, owners and size are compared */
#define PAIR BUFFER(4) /* for two new descriptors, which `-> $a $b` stores */
#define NAME BUFFER(5) /* letters, and a NUL at NAME_END */
#define NAME_END (NAME + BUFFER_SIZE - 1)
#define SCRATCH(thread) BUFFER(6 + (thread)) /* the strings and structures of the current call */
#define FREE_SCRATCH (BUFFER_SIZE / 2)       /* from here on, those marked with ~ */
#define UNMAPPED (DATA - 0x10000)
#define KERNEL 0xffffffff81000000

enum { MAX_THREADS = 4, BUFFER_COUNT = 6 + MAX_THREADS };

/* Programs name only the System V keys from 1 to this. */
enum { IPC_KEYS = 2 };

/* Pages to map and unmap. They straddle an edge of every level of the page table. */
#define ARENA (0x10000000000L - 0x4000)

/* A program's root is its own directory. These descriptors lead out of it. */
#define PROC_FD 900
#define DEV_FD 901
#define ERROR_FD 902
#define RING_FD 903 /* from the first `submit` on */

/* Negative numbers name the interpreter's own calls. */
#define SYS_load (-1)  /* (address): the byte, or minus the signal */
#define SYS_store (-2) /* (address, byte): zero, or minus the signal */
/* These two happen in a child. */
#define SYS_trap (-3) /* (kind): raises one of the processor's exceptions */
#define SYS_mangle \
  (-4) /* (offset, word): a handler stores in its ucontext, or from 1000 on in its vector state */
/* (address, size): copies part of a free output to OUT, where it is compared */
#define SYS_peek (-5)
#define SYS_same (-6) /* (a, b): whether two numbers are equal, such as two process IDs */
/* See rings.h. */
#define SYS_submit (-7)       /* (entries, count) */
#define SYS_submit_block (-8) /* (iocb) */

#endif
