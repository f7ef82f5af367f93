# The mtrace plugin and its replay program, which run on the host, and its helper in the guest.
#
# MTRACE_SOURCES and MTRACE_CPPFLAGS are for linters.

HOST_CC ?= gcc
MTRACE_CPPFLAGS := -std=gnu17 -D_GNU_SOURCE -Ilibc/include \
  $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0 2>/dev/null))
MTRACE_CFLAGS := -O2 -g -flto -Wall -Wextra $(WERROR)
MTRACE_PLUGIN_SOURCES := $(wildcard tools/mtrace/*.c tools/mtrace/record/*.c)
MTRACE_REPLAY_SOURCES := $(wildcard tools/mtrace/replay/*.c) tools/mtrace/support.c
MTRACE_SOURCES := $(sort $(MTRACE_PLUGIN_SOURCES) $(MTRACE_REPLAY_SOURCES))
MTRACE_HEADERS := $(wildcard tools/mtrace/*.h tools/mtrace/*/*.h) libc/include/abel/marker.h

peer: $(BUILD)/mtrace-replay

$(BUILD)/mtrace.so: MTRACE_CFLAGS += -shared -fPIC -fvisibility=hidden
$(BUILD)/mtrace.so: $(MTRACE_PLUGIN_SOURCES)
$(BUILD)/mtrace-replay: $(MTRACE_REPLAY_SOURCES)
$(BUILD)/mtrace.so $(BUILD)/mtrace-replay: $(MTRACE_HEADERS) tools/mtrace/build.mk
	@mkdir -p $(@D)
	$(HOST_CC) $(MTRACE_CPPFLAGS) $(MTRACE_CFLAGS) $(filter %.c,$^) -lglib-2.0 -o $@

$(call user_program,mtrace-run,user/mtrace/run.c)
