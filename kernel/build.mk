# The kernel: kernel/, vm/ and fs/, optimised as one program. CHECKED=1 turns on its assertions
# instead. `make dev` builds one for editing and debugging, and `make sanitized` one with the
# checkers of kernel/check. STATS=1 adds lock statistics, and the counters on fast paths.

include kernel/check/build.mk

KERNEL_BUILD := $(BUILD)/kernel$(if $(filter 1,$(CHECKED)),-checked)$(if $(filter 1,$(STATS)),-stats)
VDSO := kernel/vdso/library
KERNEL_SOURCES := $(filter-out $(VDSO).cc $(CHECKERS_LEFT_OUT),$(sort $(shell find kernel vm fs -name '*.cc' -o -name '*.S')))
KERNEL_OBJECTS := $(KERNEL_SOURCES:%=$(KERNEL_BUILD)/%.o)
KERNEL_CXX := $(CROSS_COMPILE)g++
WANTS_KERNEL := $(filter all $(BUILD)/kernel%,$(or $(MAKECMDGOALS),all))

KERNEL_INCLUDES := -I. -Ilibc/include -I$(KERNEL_BUILD) $(if $(filter 1,$(CHECKED)),-DABEL_CHECKED) \
  $(if $(filter 1,$(STATS) $(SANITIZED)),-DABEL_STATISTICS)
KERNEL_LANGUAGE := -std=c++2b -ffreestanding -fno-exceptions -fno-rtti
KERNEL_TIDY_FLAGS := $(KERNEL_LANGUAGE) -include kernel/lib/prelude.hh $(KERNEL_INCLUDES) --target=x86_64-linux-gnu
KERNEL_OPTIMISATION := -O2
KERNEL_CODE := $(KERNEL_OPTIMISATION) -g $(if $(filter 1,$(CHECKED)),,-flto=auto) -mcmodel=kernel -mno-red-zone -mgeneral-regs-only -fno-pie \
  -fno-stack-protector -fcf-protection=none -fno-asynchronous-unwind-tables -fno-strict-aliasing \
  -fno-ipa-icf -fno-threadsafe-statics -fno-use-cxa-atexit \
  -Wall -Wextra -Wno-missing-field-initializers \
  -Wframe-larger-than=10000 $(WERROR)

KERNEL_COMPILE := $(KERNEL_CXX) $(KERNEL_LANGUAGE) $(KERNEL_INCLUDES) $(KERNEL_CODE)

include kernel/net/lwip/build.mk
include fs/initramfs/zlib/build.mk

# A second make builds it in a folder of its own, so that it never replaces the optimised kernel.
.PHONY: dev
dev: peer ## Build the development kernel, for ./abel run --dev; it is ready seconds after an edit
	@$(MAKE) BUILD='$(BUILD)/dev' CHECKED=1 KERNEL_OPTIMISATION=-Og '$(BUILD)/dev/kernel.elf'

# Parsing headers would take most of each file's time. So the prelude is precompiled, by itself and
# with each of the large headers that most files include.
PRECOMPILED := $(KERNEL_BUILD)/precompiled
PRELUDE := kernel/lib/prelude.hh
LARGE_HEADERS := kernel/task/task.hh fs/vfs/file.hh kernel/sched/scheduler.hh
FIRST_HEADER := $(PRELUDE)

$(PRELUDE:%=$(PRECOMPILED)/%.gch) $(LARGE_HEADERS:%=$(PRECOMPILED)/%.gch): $(PRECOMPILED)/%.gch: % kernel/build.mk
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(PRELUDE) $< > $(basename $@)
	@$(KERNEL_COMPILE) $(SANITIZED_CODE) $(SANITIZERS) -MMD -MP -MT $@ -MF $@.d $(basename $@) -o $@

$(PRECOMPILED)/rules.mk: scripts/precompiled.py kernel/build.mk
	@mkdir -p $(@D)
	@python3 $< $(LARGE_HEADERS) > $@

$(KERNEL_BUILD)/%.cc.o: %.cc $(PRECOMPILED)/$(PRELUDE).gch | $(KERNEL_BUILD)/syscall_names.inc
	@echo "  CXX     $<"
	@mkdir -p $(@D)
	@$(KERNEL_COMPILE) $(SANITIZED_CODE) $(SANITIZERS) -include $(PRECOMPILED)/$(FIRST_HEADER) -MMD -MP -c $< -o $@

$(KERNEL_BUILD)/%.S.o: %.S kernel/build.mk
	@echo "  AS      $<"
	@mkdir -p $(@D)
	@$(KERNEL_CXX) $(KERNEL_INCLUDES) -g -MMD -MP -c $< -o $@

$(KERNEL_BUILD)/kernel/vdso/image.S.o: $(KERNEL_BUILD)/vdso.so
$(KERNEL_BUILD)/vdso.so: $(VDSO).cc $(VDSO).ld kernel/time/clock.hh kernel/time/units.hh kernel/arch/cpu/layout.hh
	@echo "  VDSO    $<"
	@mkdir -p $(@D)
	@$(KERNEL_CXX) $(KERNEL_LANGUAGE) -include kernel/lib/prelude.hh $(KERNEL_INCLUDES) -O2 -fpic -fno-stack-protector \
	  -fcf-protection=none -Wall -Wextra $(WERROR) -shared -nostdlib -s -T $(VDSO).ld \
	  -Wl,-soname=linux-vdso.so.1,--hash-style=both,--build-id=none,--no-undefined $< -o $@

$(KERNEL_BUILD)/syscall_names.inc:
	@mkdir -p $(@D)
	@$(KERNEL_CXX) -E -dM -include asm/unistd.h -x c /dev/null | \
	  sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/{\2, "\1"},/p' > $@

$(KERNEL_BUILD)/kernel.ld: kernel/boot/kernel.ld kernel/arch/cpu/layout.hh
	@mkdir -p $(@D)
	@$(KERNEL_CXX) -E -P -I. -x assembler-with-cpp $< -o $@

# Changes when a source file comes or goes, or when CHECKED does.
$(BUILD)/kernel.objects: $(if $(filter-out $(file <$(BUILD)/kernel.objects),$(KERNEL_OBJECTS))$(filter-out $(KERNEL_OBJECTS),$(file <$(BUILD)/kernel.objects)),always)
	@mkdir -p $(@D)
	@echo $(KERNEL_OBJECTS) > $@
.PHONY: always

$(BUILD)/kernel.debug: $(KERNEL_OBJECTS) $(BUILD)/kernel.objects $(KERNEL_BUILD)/kernel.ld scripts/backtrace_table.py
	@echo "  LD      $@"
	+@$(KERNEL_CXX) $(KERNEL_CODE) -nostdlib -static -no-pie -T $(KERNEL_BUILD)/kernel.ld \
	  -Wl,--build-id=none,--no-relax,-z,noexecstack,-z,max-page-size=4096,--no-warn-rwx-segments $(SANITIZED_LINK) $(KERNEL_OBJECTS) -lgcc -o $@
	@python3 scripts/backtrace_table.py '$(CROSS_COMPILE)' $@

# QEMU's Multiboot loader takes only 32-bit ELF files.
$(BUILD)/kernel.elf: $(BUILD)/kernel.debug
	@$(CROSS_COMPILE)objcopy --strip-all -O elf32-i386 $< $@

-include $(KERNEL_OBJECTS:.o=.d) $(LARGE_HEADERS:%=$(PRECOMPILED)/%.gch.d)
ifneq ($(WANTS_KERNEL),)
include $(PRECOMPILED)/rules.mk
endif
