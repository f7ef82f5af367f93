# The host tests: the kernel's own sources over a shim, which comes first on the include path.

HOST_TEST_FLAGS := -std=c++2b -fno-exceptions -fno-rtti -DABEL_CHECKED -Itests/host/shim -I. -Ilibc/include
HOST_TEST_CODE := -O1 -g -pthread -fno-strict-aliasing -fno-sanitize-recover=all -Wall -Wextra \
  -Wno-missing-field-initializers -Wno-tsan $(WERROR)
HARNESS := tests/host/harness.cc tests/host/shim/memory.cc $(addprefix kernel/sync/,epoch.cc refcache.cc spinlock.cc)
PARSERS := kernel/exec/elf.cc fs/initramfs/cpio.cc fs/initramfs/image.cc \
  $(addprefix kernel/arch/firmware/,acpi.cc boot_info.cc topology.cc)
TLB := $(addprefix kernel/arch/cpu/,tlb.cc flush_request.cc)
ADDRESS_SANITIZER := -fsanitize=address,undefined

# host_tests NAME,SOURCES,FLAGS FOR COMPILING,FLAGS FOR LINKING
define host_tests
$(BUILD)/host/$1/%.o: %.cc tests/host/build.mk
	@echo "  CXX     $$< ($1)"
	@mkdir -p $$(@D)
	@$(CXX) $3 $(HOST_TEST_FLAGS) $(HOST_TEST_CODE) $$(LAST_FLAGS) -MMD -MP -c $$< -o $$@

$(BUILD)/host/$1/tests.elf: $(patsubst %.cc,$(BUILD)/host/$1/%.o,$(wildcard $2) $(HARNESS))
	@$(CXX) $(HOST_TEST_CODE) $4 $$^ -o $$@

host-tests: $(BUILD)/host/$1/tests.elf
-include $(patsubst %.cc,$(BUILD)/host/$1/%.d,$(wildcard $2) $(HARNESS))
endef

.PHONY: host-tests
$(eval $(call host_tests,thread,tests/host/threads.cc tests/host/*_test.cc,-fsanitize=thread,-fsanitize=thread))
$(eval $(call host_tests,address,tests/host/threads.cc tests/host/*_test.cc,$(ADDRESS_SANITIZER),$(ADDRESS_SANITIZER)))
$(eval $(call host_tests,parsers,tests/host/threads.cc tests/host/parsers/*.cc $(PARSERS),\
  -Itests/host/parsers/shim -D_GLIBCXX_ASSERTIONS $(ADDRESS_SANITIZER),$(ADDRESS_SANITIZER)))
$(BUILD)/host/parsers/fs/initramfs/cpio.o: LAST_FLAGS := -include sys/stat.h

# The explorer takes the place of ThreadSanitizer's runtime, and does not watch itself.
$(eval $(call host_tests,explore,tests/host/explore/*.cc $(TLB),-fsanitize=thread --param=tsan-instrument-func-entry-exit=0))
$(addprefix $(BUILD)/host/explore/tests/host/,explore/explorer.o harness.o shim/memory.o): \
  LAST_FLAGS := -O2 -fno-sanitize=thread
