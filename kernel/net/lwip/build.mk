# lwIP, and the code in this folder that uses it. Its source is Debian's, fetched on first use, or
# else the tree that LWIP_DIR names. With LWIP_DIR=none, or if fetching fails, the kernel has only
# the loopback interface.

LWIP_GLUE := kernel/net/lwip
LWIP_CACHE := .cache/apt/sources/lwip
LWIP_DIR ?= $(LWIP_CACHE)
has_lwip = $(shell test -e '$(LWIP_DIR)/src/core/tcp.c' && echo yes)

ifeq ($(has_lwip)$(LWIP_DIR),$(LWIP_CACHE))
ifneq ($(filter all $(BUILD)/kernel.%,$(or $(MAKECMDGOALS),all)),)
$(shell PYTHONPATH=tools python3 -m abel.debian.apt lwip >/dev/null)
$(if $(has_lwip),,$(warning Building without network cards. Set LWIP_DIR to lwIP's source, or to none))
endif
else ifeq ($(has_lwip)$(filter none,$(LWIP_DIR)),)
$(error LWIP_DIR is '$(LWIP_DIR)', which has no src/core/tcp.c)
endif

LWIP_INCLUDES := -I$(LWIP_GLUE)/include -isystem $(LWIP_DIR)/src/include
KERNEL_TIDY_FLAGS += $(LWIP_INCLUDES)

ifeq ($(has_lwip),)
KERNEL_OBJECTS := $(filter-out $(KERNEL_BUILD)/$(LWIP_GLUE)/%,$(KERNEL_OBJECTS))
else
LWIP_UNITS := netif/ethernet $(addprefix core/ipv4/,dhcp etharp icmp ip4 ip4_addr ip4_frag) \
  $(addprefix core/,def dns inet_chksum init ip mem memp netif pbuf raw tcp tcp_in tcp_out timeouts udp)
# Each tree has objects of its own.
LWIP_BUILD := $(KERNEL_BUILD)/lwip-$(firstword $(shell realpath '$(LWIP_DIR)' | cksum))
KERNEL_OBJECTS += $(LWIP_UNITS:%=$(LWIP_BUILD)/%.o)

$(KERNEL_BUILD)/$(LWIP_GLUE)/%.o: private KERNEL_COMPILE += $(LWIP_INCLUDES)
$(filter $(KERNEL_BUILD)/$(LWIP_GLUE)/%,$(KERNEL_OBJECTS)): $(LWIP_BUILD)/core/init.o

$(BUILD)/kernel.elf: | $(BUILD)/lwip-licence.txt
$(BUILD)/lwip-licence.txt: $(LWIP_DIR)/COPYING
	@install -D -m 644 $< $@

$(LWIP_BUILD)/%.o: $(LWIP_DIR)/src/%.c $(LWIP_GLUE)/include/lwipopts.h $(LWIP_GLUE)/include/arch/cc.h kernel/build.mk
	@echo "  CC      lwip/$*.c"
	@mkdir -p $(@D)
	@$(CROSS_COMPILE)gcc -ffreestanding -fbuiltin -D__NO_INLINE__ $(KERNEL_INCLUDES) $(LWIP_INCLUDES) \
	  $(filter-out -W% -fno-threadsafe-statics -fno-use-cxa-atexit,$(KERNEL_CODE)) \
	  $(filter-out -W%,$(SANITIZED_CODE) $(SANITIZERS)) -c $< -o $@
endif
