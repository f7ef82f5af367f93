# The sanitized kernel, which a second make builds in a folder of its own.

.PHONY: sanitized
sanitized: ## Build the kernel with its checkers, for ./abel run --sanitized
	@$(MAKE) BUILD='$(BUILD)/sanitized' CHECKED=1 SANITIZED=1 '$(BUILD)/sanitized/kernel.elf'

ifeq ($(SANITIZED),1)
SANITIZED_CODE := -DABEL_SANITIZED -D_GLIBCXX_ASSERTIONS -g1 -fno-optimize-sibling-calls
SANITIZERS := -O1 -fsanitize=kernel-address -fasan-shadow-offset=0xdfffb00000000000 \
  --param=asan-instrumentation-with-call-threshold=100000 --param=asan-stack=0 --param=asan-globals=0 \
  -fsanitize=shift,integer-divide-by-zero,signed-integer-overflow,bounds,bool,enum,builtin,unreachable,return \
  -fno-sanitize-recover=undefined -fstack-protector-strong -mstack-protector-guard=global \
  -ftrivial-auto-var-init=pattern -Wno-maybe-uninitialized
SANITIZED_LINK := $(patsubst %,-Xlinker --wrap=%,memcpy memmove memset copy_page copy_user_bytes)

# These touch poisoned memory by right.
UNINSTRUMENTED := kernel/lib/sanitizer.cc kernel/mem/slab.cc $(filter-out %/planted.cc,$(wildcard kernel/check/*.cc))
$(UNINSTRUMENTED:%=$(BUILD)/kernel-checked/%.o): private SANITIZERS :=
else
CHECKERS_LEFT_OUT := kernel/check/% kernel/lib/sanitizer.cc
endif
