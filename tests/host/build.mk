# The host tests, once for each sanitizer. The shim comes first on the include path.

HOST_TEST_SOURCES := $(wildcard tests/host/*.cc tests/host/shim/*.cc) \
  $(addprefix kernel/sync/,epoch.cc refcache.cc spinlock.cc)
HOST_TEST_FLAGS := -std=c++2b -fno-exceptions -fno-rtti -DABEL_CHECKED -Itests/host/shim -I. -Ilibc/include
HOST_TEST_CODE := -O1 -g -pthread -fno-strict-aliasing -fno-sanitize-recover=all -Wall -Wextra \
  -Wno-missing-field-initializers -Wno-tsan $(WERROR)

# host_tests NAME,SANITIZERS
define host_tests
$(BUILD)/host/$1/%.o: %.cc tests/host/build.mk
	@echo "  CXX     $$< ($1)"
	@mkdir -p $$(@D)
	@$(CXX) $(HOST_TEST_FLAGS) $(HOST_TEST_CODE) -fsanitize=$2 -MMD -MP -c $$< -o $$@

$(BUILD)/host/$1/tests.elf: $(HOST_TEST_SOURCES:%.cc=$(BUILD)/host/$1/%.o)
	@$(CXX) $(HOST_TEST_CODE) -fsanitize=$2 $$^ -o $$@

host-tests: $(BUILD)/host/$1/tests.elf
-include $(HOST_TEST_SOURCES:%.cc=$(BUILD)/host/$1/%.d)
endef

comma := ,
.PHONY: host-tests
$(eval $(call host_tests,thread,thread))
$(eval $(call host_tests,address,address$(comma)undefined))
