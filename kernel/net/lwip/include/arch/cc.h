/* What lwIP needs from the kernel.  */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

typedef long ssize_t;
#ifndef SSIZE_MAX
#define SSIZE_MAX LONG_MAX
#endif

#ifdef __cplusplus
extern "C" {
#endif
struct pbuf;
struct tcp_hdr;
struct tcp_pcb;

void* wire_allocate(size_t size);
void* wire_allocate_zeroed(size_t count, size_t size);
void wire_free(void* object);
uint32_t wire_random(void);
uint16_t wire_checksum(const void* bytes, int size);
int wire_is_locked(void);
int wire_is_martian(struct pbuf* packet);
int wire_screen_segment(struct tcp_pcb* pcb, struct tcp_hdr* header, uint8_t* first_option,
                        uint32_t size);
__attribute__((noreturn)) void wire_panic(const char* message);
#ifdef __cplusplus
}
#endif

#define LWIP_NO_CTYPE_H 1
#define LWIP_NO_INTTYPES_H 1
#define LWIP_NO_UNISTD_H 1
#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
#define lwip_htons __builtin_bswap16
#define lwip_htonl __builtin_bswap32

#ifndef __cplusplus /* versions differ in how else these can be replaced */
#define malloc wire_allocate
#define calloc wire_allocate_zeroed
#define free wire_free
#endif
#define LWIP_RAND wire_random
#define LWIP_CHKSUM wire_checksum
#define LWIP_HOOK_TCP_ISN(...) wire_random()
#define LWIP_HOOK_IP4_INPUT(packet, interface) (wire_is_martian(packet) && (pbuf_free(packet), 1))
#define LWIP_HOOK_TCP_INPACKET_PCB(pcb, header, options_size, size_in_first_piece, rest, data) \
  wire_screen_segment(pcb, header, (size_in_first_piece) ? (uint8_t*)((header) + 1) : (rest),  \
                      (data)->tot_len)

#define LWIP_PLATFORM_DIAG(message)
#define LWIP_PLATFORM_ASSERT wire_panic
#define LWIP_ASSERT_CORE_LOCKED() LWIP_ASSERT("called without the lock", wire_is_locked())
#ifndef ABEL_CHECKED
#define LWIP_NOASSERT
#endif

/* Some of what lwIP calls errors are bad packets, which are no reason to panic. */
#define LWIP_ERROR(message, expression, handler) \
  do {                                           \
    if (!(expression)) {                         \
      handler;                                   \
    }                                            \
  } while (0)
