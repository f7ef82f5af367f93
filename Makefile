# Builds Abel, and wraps the `abel` command. `make help` lists the targets.

BUILD ?= build
CROSS_COMPILE ?= x86_64-linux-gnu-
WERROR ?= $(if $(CI),-Werror)
BUSYBOX ?= /bin/busybox

VENV := .cache/venv/bin
ABEL := $(VENV)/abel
export ABEL_BUILD := $(abspath $(BUILD))

ifeq ($(MAKELEVEL)$(filter clean format,$(MAKECMDGOALS)),0)
MAKEFLAGS += --jobs=$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules
.DELETE_ON_ERROR:

enabled = $(filter-out 0,$(1))
.DEFAULT_GOAL := $(if $(call enabled,$(DEV)),dev,all)

-include kernel/build.mk
-include user/build.mk
-include tools/mtrace/build.mk
include tests/host/build.mk

.PHONY: all peer setup ready qemu bench bench-ops commuter scale apps suites figures iso netboot gdb dist matrix test test-browser soak lint format compatibility clean help

all: $(BUILD)/kernel.elf $(BUILD)/kernel.debug peer ## Build the kernel, the initramfs and the QEMU plugin

# What Linux needs, so that it runs even while the kernel does not compile.
peer: $(BUILD)/initramfs.cpio $(BUILD)/mtrace.so

$(BUILD)/initramfs.cpio: $(USER_PROGRAMS) $(wildcard $(BUSYBOX)) tools/abel/guest/initramfs.py tools/abel/base/cpio.py
	@echo "  CPIO    $@"
	@PYTHONPATH=tools python3 -m abel.guest.initramfs --busybox $(BUSYBOX) --output $@ $(USER_PROGRAMS)

setup: ## Install the missing packages, and the private Python environment
	@scripts/setup.sh

# A second make, because the compiler may not exist until set-up has run.
ready: setup
	@$(MAKE) --silent all

qemu: setup ## Boot into a shell [CPUS=n] [MEM=size] [LINUX=1] [KVM=1] [GDB=1] [DEV=1]
	@$(MAKE) --silent
	@$(ABEL) shell $(if $(CPUS),--cpus '$(CPUS)') $(if $(MEM),--memory '$(MEM)') \
	  $(if $(call enabled,$(LINUX)),--linux) $(if $(call enabled,$(KVM)),--kvm) \
	  $(if $(call enabled,$(GDB)),--gdb) $(if $(call enabled,$(DEV)),--dev)

gdb: ## Attach gdb to `make qemu GDB=1` [DEV=1]
	@scripts/setup.sh --debug
	@$(ABEL) gdb $(if $(call enabled,$(DEV)),--dev)

bench: ready ## Run the benchmarks on Abel and on Linux [QUICK=1] [CPUS=n] [KVM=1]
	@$(ABEL) bench $(if $(call enabled,$(QUICK)),--quick) $(if $(CPUS),--cpus '$(CPUS)') \
	  $(if $(call enabled,$(KVM)),--kvm)

bench-ops: ready ## Measure every kind of operation on Abel and on Linux [QUICK=1] [ALL=1] [KVM=1]
	@$(ABEL) ops $(if $(call enabled,$(QUICK)),--quick) $(if $(call enabled,$(KVM)),--kvm) \
	  $(if $(call enabled,$(ALL)),$(addprefix --part=,costs hidden growth cpus memory))

commuter: ready ## Test the calls that commute for conflicts [PAIR=open,link] [KERNEL=abel] [CPUS=n]
	@$(ABEL) commuter run $(if $(CPUS),--cpus '$(CPUS)') $(if $(KERNEL),--kernel '$(KERNEL)') $(PAIR)

scale: ready ## Model the benchmarks on 1 to 80 cores, from traces [QUICK=1]
	@$(ABEL) scale $(if $(call enabled,$(QUICK)),--quick)

apps: ready ## Run and measure Debian's applications on Abel and on Linux [QUICK=1]
	@$(ABEL) apps $(if $(call enabled,$(QUICK)),--quick)

suites: ready ## Run the Open POSIX and CPython test suites on Abel and on Linux
	@$(ABEL) suites

figures: ready ## Measure all that the manual quotes, and rewrite its tables [PART=commuter] [AFRESH=1]
	@scripts/setup.sh --test
	@$(ABEL) figures $(if $(call enabled,$(AFRESH)),--afresh) $(PART)

iso: ready ## Make build/abel.iso, for BIOS and UEFI [PROGRAM=file [ARGS='...']] [SCRIPT=file] [START=check] [SERIAL=ttyS1,57600] [OPTIONS='...'] [LINUX=1]
netboot: ready ## Make the same as a tree for PXE, in build/netboot
iso netboot:
	@scripts/setup.sh --image
	@$(ABEL) image $(if $(filter netboot,$@),--netboot) $(if $(SCRIPT),--script '$(SCRIPT)') \
	  $(if $(SERIAL),--serial '$(SERIAL)') $(if $(call enabled,$(LINUX)),--linux) \
	  $(if $(START),--start '$(START)') $(if $(OPTIONS),--boot-options="$$OPTIONS") \
	  $(if $(PROGRAM),--copy="$$PROGRAM" -- "./$${PROGRAM##*/}" $(ARGS),$(if $(ARGS),$(error ARGS needs PROGRAM)))

dist: ready ## Make the release in build/dist: the ISO, and a wheel that carries the kernel
	@scripts/setup.sh --image
	@rm -rf -- '$(BUILD)/dist'
	@$(ABEL) image --output '$(BUILD)/dist/abel.iso'
	@$(VENV)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir '$(BUILD)/dist' .
	@echo Wrote '$(BUILD)'/dist/*.whl

matrix: ready ## Boot on every kind of emulated server, in QEMU and Bochs
	@scripts/setup.sh --test
	@$(VENV)/pytest --exhaustive --verbose --verbose tests/hardware $(TESTS)

test: ready ## Run the tests [TESTS='pytest arguments']
	@scripts/setup.sh --test
	@$(MAKE) --silent host-tests sanitized
	@$(VENV)/pytest -n auto --maxprocesses 8 --dist loadgroup --no-loadscope-reorder $(TESTS)

test-browser: ## Test COMMUTER's report in Chromium [TESTS='pytest arguments']
	@scripts/setup.sh --browser
	@$(VENV)/pytest --exhaustive tests/browser $(TESTS)

soak: SOAKED := $(addprefix tests/,guest host disk network system)
soak: ready ## Fuzz, race, stress and reboot the kernel for a few hours [TESTS='pytest arguments']
	@scripts/setup.sh --test
	@$(MAKE) --silent host-tests sanitized
	@$(VENV)/pytest --exhaustive -m exhaustive --verbose -rP $(SOAKED) $(TESTS)

lint: export KERNEL_BUILD := $(KERNEL_BUILD)
lint: export KERNEL_TIDY_FLAGS := $(KERNEL_TIDY_FLAGS)
lint: export MTRACE_TIDY_FLAGS := $(MTRACE_CPPFLAGS)
lint: export HOST_TIDY_FLAGS := $(HOST_TEST_FLAGS)
lint: export USER_TIDY_FLAGS := -nostdlibinc -isystem /usr/include/x86_64-linux-musl $(USER_CPPFLAGS)
lint: ## Check formatting, types and static analysis
	@scripts/setup.sh --lint
	@$(MAKE) --silent all
	@scripts/lint.sh

format: ## Reformat the sources
	@scripts/setup.sh --lint
	@scripts/lint.sh --format

compatibility: ready ## Try every flag on Abel and on Linux, and rewrite docs/compatibility.md
	@$(VENV)/python scripts/compatibility.py

clean: ## Remove the build's output, but not the downloads in .cache/
	rm -rf -- '$(BUILD)'

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(filter-out %.d,$(MAKEFILE_LIST))
	@echo
	@echo "  ./abel --help lists the commands behind them, such as ./abel run -- COMMAND."
