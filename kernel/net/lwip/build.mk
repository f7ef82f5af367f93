# lwIP, and the code in this folder that uses it. Its source is Debian's, fetched on first use, or
# else the tree that LWIP_DIR names. With LWIP_DIR=none the kernel has only the loopback interface.

LWIP_GLUE := kernel/net/lwip
LWIP_CACHE := .cache/apt/sources/lwip
LWIP_DIR ?= $(LWIP_CACHE)
has_lwip = $(shell test -e '$(LWIP_DIR)/src/core/tcp.c' && echo yes)

ifeq ($(has_lwip)$(LWIP_DIR),$(LWIP_CACHE))
ifneq ($(WANTS_KERNEL),)
$(shell PYTHONPATH=tools python3 -m abel.debian.apt lwip >/dev/null)
$(if $(has_lwip),,$(error Cannot fetch lwIP. Set LWIP_DIR to its source, or to none for a kernel without network cards))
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
  $(addprefix core/ipv6/,ethip6 icmp6 ip6 ip6_addr ip6_frag mld6 nd6) \
  $(addprefix core/,def dns inet_chksum init ip netif pbuf tcp tcp_in tcp_out timeouts udp)
# Each tree has objects of its own.
LWIP_BUILD := $(KERNEL_BUILD)/lwip-$(firstword $(shell realpath '$(LWIP_DIR)' | cksum))
KERNEL_OBJECTS += $(LWIP_BUILD)/lwip.o
LWIP_CODE := $(filter-out -W% -fno-threadsafe-statics -fno-use-cxa-atexit -mcmodel=kernel -fno-pie,$(KERNEL_CODE)) \
  $(filter-out -W%,$(SANITIZED_CODE) $(SANITIZERS)) -fPIC -fno-plt -fvisibility=hidden

$(KERNEL_BUILD)/$(LWIP_GLUE)/%.o: private KERNEL_COMPILE += $(LWIP_INCLUDES)
$(filter $(KERNEL_BUILD)/$(LWIP_GLUE)/%,$(KERNEL_OBJECTS)): $(LWIP_BUILD)/core/init.o

$(BUILD)/kernel.elf: | $(BUILD)/lwip-licence.txt
$(BUILD)/lwip-licence.txt: $(LWIP_DIR)/COPYING
	@install -D -m 644 $< $@

# The glue sees each packet between IP and the protocol above it.
$(LWIP_BUILD)/core/ipv4/ip4.o $(LWIP_BUILD)/core/ipv6/ip6.o: private LWIP_CODE += \
  $(foreach protocol,tcp udp icmp icmp6,-D$(protocol)_input=glue_$(protocol)_input)

$(LWIP_BUILD)/%.o: $(LWIP_DIR)/src/%.c $(addprefix $(LWIP_GLUE)/,include/lwipopts.h include/arch/cc.h build.mk) kernel/build.mk
	@echo "  CC      lwip/$*.c"
	@mkdir -p $(@D)
	@$(CROSS_COMPILE)gcc -ffreestanding -fbuiltin -D__NO_INLINE__ $(KERNEL_INCLUDES) $(LWIP_INCLUDES) $(LWIP_CODE) -c $< -o $@

# One object, which is optimised apart from the kernel. A copy works only if its code reaches all
# outside it through a table of addresses. A trial link as a library shows any other reference.
$(LWIP_BUILD)/lwip.o: $(LWIP_UNITS:%=$(LWIP_BUILD)/%.o)
	@echo "  LD      $@"
	+@$(CROSS_COMPILE)gcc $(LWIP_CODE) -r -nostdlib -flinker-output=nolto-rel -flto-partition=one $^ -o $@
	@$(CROSS_COMPILE)ld -shared -z text $@ -o $(@D)/trial.so
	@! $(CROSS_COMPILE)readelf --wide --relocs $(@D)/trial.so | grep R_X86_64_ | grep -v '_RELATIVE \|_GLOB_DAT \|_64_64 '
endif
