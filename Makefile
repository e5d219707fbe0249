BUILD ?= build
CFLAGS ?= -O2 -g

PKG_CONFIG_NAMES += libzmq
PKG_CONFIG_NAMES += libcjson
PKG_CONFIG_NAMES += libpng
PKG_CONFIG_NAMES += stb

COMPILE = $(CC) -std=c11 -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden -Wall -Wextra \
          -Icore/include -Icore $(INCLUDES) $(CFLAGS) -MMD -MP
INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PKG_CONFIG_NAMES)))
LIBRARIES := $(shell pkg-config --libs $(PKG_CONFIG_NAMES)) -ldnnl -lgomp -lm -ldl
LINK = $(CC) -pthread -rdynamic $(CFLAGS) $(LDFLAGS)

# Kernels are compiled once for each instruction set; core/base/isa.h picks among them.
ISAS := baseline $(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),avx2 avx512)
KERNEL_FLAGS := -O3 -ffp-contract=fast -fno-math-errno
FLAGS_avx2 := -mavx2 -mfma -mbmi -mbmi2 -mpopcnt -mlzcnt
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl

KERNELS := $(wildcard core/*/kernels/*.c nodes/*/kernels/*.c)
LIBRARY := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard core/*/*.c nodes/*/*.c)) \
           $(foreach isa,$(ISAS),$(KERNELS:%.c=$(BUILD)/objects/%.$(isa).o))
APP := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard apps/*.c))
TESTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c tests/*/test_*.c))

$(BUILD)/evloom: $(APP) $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests: $(TESTS) $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES) -lcunit

$(TESTS): INCLUDES += -Itests

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

define KERNEL_RULE
$(BUILD)/objects/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(KERNEL_FLAGS) $$(FLAGS_$(1)) -c -o $$@ $$<
endef
$(foreach isa,$(ISAS),$(eval $(call KERNEL_RULE,$(isa))))

-include $(patsubst %.o,%.d,$(LIBRARY) $(APP) $(TESTS))
