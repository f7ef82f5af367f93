# Guest programs: static musl binaries that run on both Abel and Linux.
#
# USER_PROGRAMS lists them, under $(BUILD)/root/bin. USER_SOURCES and USER_CPPFLAGS are for linters.

USER_CC ?= musl-gcc
USER_OBJECT_DIR := $(BUILD)/user
USER_BIN_DIR := $(BUILD)/root/bin
LIBABEL := $(BUILD)/lib/libabel.a

# musl ships no kernel headers. The system's come last, so that they supply only <linux/> and <asm/>.
USER_CPPFLAGS := -std=gnu17 -D_GNU_SOURCE -Ilibc/include -Iuser \
  -idirafter /usr/include/x86_64-linux-gnu -idirafter /usr/include
USER_CFLAGS := -O2 -g -Wall -Wextra $(WERROR) -fno-pie -ffunction-sections -fdata-sections
USER_LDFLAGS := -static -no-pie -Wl,--gc-sections

# Code that programs share. The linker takes from the archive only what each one uses.
SUPPORT_LIBRARY := $(USER_OBJECT_DIR)/libsupport.a
SUPPORT_SOURCES := $(wildcard user/lib/*.c) $(addprefix user/bench/,barrier.c crowds.c harness.c window.c) \
  $(addprefix user/mail/,interfaces.c names.c store.c)

USER_PROGRAMS :=
USER_SOURCES := $(wildcard libc/*.c) $(SUPPORT_SOURCES)

user_objects = $(patsubst %.c,$(USER_OBJECT_DIR)/%.o,$(1))

$(USER_OBJECT_DIR)/%.o: %.c user/build.mk
	@mkdir -p $(@D)
	$(USER_CC) $(USER_CPPFLAGS) $(USER_CFLAGS) -MMD -MP -c $< -o $@

$(LIBABEL): $(call user_objects,$(wildcard libc/*.c))
$(SUPPORT_LIBRARY): $(call user_objects,$(SUPPORT_SOURCES))
$(LIBABEL) $(SUPPORT_LIBRARY):
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

# $(call user_program,NAME,SOURCES) declares a program. SOURCES may hold wildcards.
user_program = $(if $(wildcard $(2)),$(eval $(call user_program_rules,$(1),$(wildcard $(2)))))
define user_program_rules
USER_PROGRAMS += $(USER_BIN_DIR)/$(1)
USER_SOURCES := $(sort $(USER_SOURCES) $(2))
$(USER_BIN_DIR)/$(1): $(call user_objects,$(2)) $(SUPPORT_LIBRARY) $(LIBABEL)
	@mkdir -p $$(@D)
	$$(USER_CC) $$(USER_LDFLAGS) $$^ -o $$@
endef

$(call user_program,init,user/init/*.c)
$(call user_program,collect,user/collect/*.c)
$(call user_program,leakcheck,user/debug/leakcheck.c)
$(call user_program,ktrace,user/debug/ktrace.c)
$(call user_program,xattr,user/debug/xattr.c)
$(call user_program,anyfd,user/anyfd/main.c)
$(call user_program,wordindex,user/apps/wordindex.c)
$(call user_program,latencies,$(addprefix user/calibrate/,latencies.c core.c memory.c ring.c transfers.c wakes.c))
$(call user_program,contend,$(addprefix user/calibrate/,contend.c ring.c))
$(call user_program,commuter-run,user/commuter/*.c)
$(call user_program,fuzz-run,user/fuzz/*.c)
$(call user_program,flag-probe,user/flags/*.c)
$(call user_program,machineprobe,user/machine/*.c)
$(call user_program,racecheck,user/race/*.c)
$(call user_program,guesttest,user/tests/*.c user/tests/runner/*.c)
$(call user_program,callbench,user/bench/calls/*.c)
$(foreach name,statbench openbench mailbench mapbench netbench commutebench diskbench footprint,\
  $(call user_program,$(name),user/bench/$(name).c))
$(foreach name,enqueue qman deliver,$(call user_program,mail-$(name),user/mail/$(name).c))

USER_SCRIPTS := $(addprefix $(USER_BIN_DIR)/,sweep kstat machineinfo machinecheck)
USER_PROGRAMS += $(USER_SCRIPTS)
$(USER_BIN_DIR)/sweep: user/bench/sweep.sh
$(USER_BIN_DIR)/kstat: user/debug/kstat.sh
$(USER_BIN_DIR)/machineinfo: user/machine/machineinfo.sh
$(USER_BIN_DIR)/machinecheck: user/machine/machinecheck.sh
$(USER_SCRIPTS):
	install -D $< $@

-include $(patsubst %.o,%.d,$(call user_objects,$(USER_SOURCES)))
