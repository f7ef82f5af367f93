/* How lwIP is configured: its raw API alone, over Ethernet, on the kernel's heap and timers. */
#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_TIMERS 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0
#define LWIP_SINGLE_NETIF 1
#define LWIP_CHECKSUM_CTRL_PER_NETIF 1
#define LWIP_SUPPORT_CUSTOM_PBUF 1

#define LWIP_IPV6 1
#define LWIP_IPV6_NUM_ADDRESSES 4
#define LWIP_ND6_NUM_NEIGHBORS 32
#define LWIP_ND6_NUM_DESTINATIONS 32
#define LWIP_ND6_TCP_REACHABILITY_HINTS 0
#define MEMP_NUM_ND6_QUEUE 48
#define IPV6_FRAG_COPYHEADER 1

#define MEM_ALIGNMENT 8
#define MEM_LIBC_MALLOC 1
#define MEMP_MEM_MALLOC 1
#define PBUF_POOL_SIZE 0
#define PBUF_POOL_FREE_OOSEQ 0

#define LWIP_DHCP 1
#define DHCP_DOES_ARP_CHECK 0
#define LWIP_DHCP_DOES_ACD_CHECK 0 /* the same, from version 2.2 */
#define LWIP_DNS 1                 /* only to learn the servers' addresses */

/* The largest datagram has 45 fragments. */
#define ARP_TABLE_SIZE 64
#define ARP_QUEUEING 1
#define ARP_QUEUE_LEN 48
#define IP_REASS_MAX_PBUFS 192

#define ICMP_TTL 64
#define LWIP_ICMP6_HL 64

#define TCP_MSS 1460
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 2
#define TCP_WND (128 * 1024)
#define TCP_SND_BUF (128 * 1024)
#define TCP_SNDLOWAT (16 * 1024)
#define TCP_OOSEQ_MAX_PBUFS 128
#define LWIP_TCP_KEEPALIVE 1
#define TCP_SYNMAXRTX 12
#define TCP_MSL 30000
#define TCP_TMR_INTERVAL 50
