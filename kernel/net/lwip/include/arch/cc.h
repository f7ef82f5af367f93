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
struct ip6_addr;
struct netif;
struct pbuf;
struct tcp_hdr;
struct tcp_pcb;

uint32_t glue_random(void);
uint16_t glue_checksum(const void* bytes, int size);
int glue_is_martian(struct pbuf* packet);
const struct ip6_addr* glue_ipv6_gateway(void);
int glue_filter_segment(struct tcp_pcb* pcb, struct tcp_hdr* header, uint8_t* first_option,
                        uint32_t size);
/* IP's input calls these in place of lwIP's own: see build.mk. */
void glue_tcp_input(struct pbuf* packet, struct netif* interface);
void glue_udp_input(struct pbuf* packet, struct netif* interface);
void glue_icmp_input(struct pbuf* packet, struct netif* interface);
void glue_icmp6_input(struct pbuf* packet, struct netif* interface);
__attribute__((noreturn)) void glue_panic(const char* message);
#ifdef __cplusplus
}
#endif

#define LWIP_NO_CTYPE_H 1
#define LWIP_NO_INTTYPES_H 1
#define LWIP_NO_UNISTD_H 1
#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
#define lwip_htons __builtin_bswap16
#define lwip_htonl __builtin_bswap32

#define LWIP_RAND glue_random
#define LWIP_CHKSUM glue_checksum
#define LWIP_HOOK_TCP_ISN(...) glue_random()
#define LWIP_HOOK_IP4_INPUT(packet, interface) (glue_is_martian(packet) && (pbuf_free(packet), 1))
#define LWIP_HOOK_IP6_INPUT(packet, interface) \
  ((packet)->len >= 40 && LWIP_HOOK_IP4_INPUT(packet, interface))
#define LWIP_HOOK_ND6_GET_GW(interface, destination) glue_ipv6_gateway()
#define LWIP_HOOK_TCP_INPACKET_PCB(pcb, header, options_size, size_in_first_piece, rest, data) \
  glue_filter_segment(pcb, header, (size_in_first_piece) ? (uint8_t*)((header) + 1) : (rest),  \
                      (data)->tot_len)

#define LWIP_PLATFORM_DIAG(message)
#define LWIP_PLATFORM_ASSERT glue_panic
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
