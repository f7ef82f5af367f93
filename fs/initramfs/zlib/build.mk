# zlib, for boot archives that are compressed with gzip. Its source is Debian's, fetched on first
# use, or else the tree that ZLIB_DIR names. With ZLIB_DIR=none, or if fetching fails, the kernel
# reads only uncompressed archives.

ZLIB_GLUE := fs/initramfs/zlib
ZLIB_CACHE := .cache/apt/sources/zlib
ZLIB_DIR ?= $(ZLIB_CACHE)
has_zlib = $(shell test -e '$(ZLIB_DIR)/inflate.c' && echo yes)

ifeq ($(has_zlib)$(ZLIB_DIR),$(ZLIB_CACHE))
ifneq ($(WANTS_KERNEL),)
$(shell PYTHONPATH=tools python3 -m abel.debian.apt zlib >/dev/null)
$(if $(has_zlib),,$(warning Building without gzip. Set ZLIB_DIR to zlib's source, or to none))
endif
else ifeq ($(has_zlib)$(filter none,$(ZLIB_DIR)),)
$(error ZLIB_DIR is '$(ZLIB_DIR)', which has no inflate.c)
endif

# Z_SOLO leaves out whatever needs a C library.
ZLIB_FLAGS := -DZ_SOLO -DZLIB_CONST -isystem $(ZLIB_DIR)
KERNEL_TIDY_FLAGS += $(ZLIB_FLAGS)

ifeq ($(has_zlib),)
KERNEL_OBJECTS := $(filter-out $(KERNEL_BUILD)/$(ZLIB_GLUE)/%,$(KERNEL_OBJECTS))
else
# Each tree has objects of its own.
ZLIB_BUILD := $(KERNEL_BUILD)/zlib-$(firstword $(shell realpath '$(ZLIB_DIR)' | cksum))
KERNEL_OBJECTS += $(patsubst %,$(ZLIB_BUILD)/%.o,adler32 crc32 inffast inflate inftrees zutil)

$(KERNEL_BUILD)/$(ZLIB_GLUE)/%.o: private KERNEL_COMPILE += $(ZLIB_FLAGS)

$(BUILD)/kernel.elf: | $(BUILD)/zlib-licence.txt
$(BUILD)/zlib-licence.txt: $(ZLIB_DIR)/LICENSE
	@install -D -m 644 $< $@

# It runs once, at boot, so it is always optimised and never checked.
$(ZLIB_BUILD)/%.o: $(ZLIB_DIR)/%.c kernel/build.mk
	@echo "  CC      zlib/$*.c"
	@mkdir -p $(@D)
	@$(CROSS_COMPILE)gcc -ffreestanding $(ZLIB_FLAGS) \
	  $(filter-out -W% -flto% -fno-threadsafe-statics -fno-use-cxa-atexit,$(KERNEL_CODE)) -O2 -c $< -o $@
endif
