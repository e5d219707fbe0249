# make            the program, $(BUILD)/evloom
# make demo       `evloom detect` on a simulated street, as a video
# make test       the CUnit suite under each instruction set, then the program's tests
# make bench      speed and memory beside other tools; AREA=formats runs one script
# make fuzz       each parser under libFuzzer; AREA=graph runs one, for FUZZ_SECONDS
# make lint       layout, clang-tidy, folders, ruff and mypy; FILES="a.c b.py" checks only those
# make format     rewrites the sources as `make lint` wants them; also takes FILES
# make reference  writes schemas/graph.schema.json and docs/nodes.md from the option tables
# make install    into PREFIX, by default /usr/local, under DESTDIR; `make uninstall` undoes it
# make deb        a Debian package, in $(BUILD)
# make python     the Python package, in $(BUILD)/python; `make wheel` packs it with its libraries
# make packages   installs what packages.txt lists for building and running
#
# BUILD=build/asan builds with ASan and UBSan, and BUILD=build/tsan with TSan.

# Not from the environment, in which conda's compilers set BUILD to the machine's name.
BUILD = build
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g

PKG_CONFIG_NAMES += libzmq
PKG_CONFIG_NAMES += libcjson
PKG_CONFIG_NAMES += libpng
PKG_CONFIG_NAMES += stb
PKG_CONFIG_NAMES += libturbojpeg
PKG_CONFIG_NAMES += expat yaml-0.1
PKG_CONFIG_NAMES += libxxhash
PKG_CONFIG_NAMES += libprotobuf-c
PKG_CONFIG_NAMES += blosc liblzf liblz4 libzstd libdeflate libisal zlib minizip
# These are loaded only when a file needs them. HDF5 alone would double every command's start-up.
VIDEO_NAMES := libavformat libavcodec libavutil libswscale
LOADED_NAMES := hdf5 sqlite3

SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_fuzz := $(SANITIZE_asan) -fsanitize=fuzzer-no-link
SANITIZE_tsan := -fsanitize=thread
SANITIZE = $(SANITIZE_$(notdir $(BUILD)))

# pkg-config is asked when a recipe first needs it, since this very run may have to install it.
INCLUDES = $(eval INCLUDES := $(patsubst -I%,-isystem %,$(call ask,--cflags $(LOADED_NAMES) $(VIDEO_NAMES))))$(INCLUDES)
LIBRARIES = $(call ask,--libs) -lbz2 -lm -ldl
ask = $(shell pkg-config $(1) $(PKG_CONFIG_NAMES))$(if $(filter 0,$(.SHELLSTATUS)),,$(error \
      a library is missing: `make packages` installs or lists what is needed))

LANGUAGE = -std=c11 -D_GNU_SOURCE -pthread -Wall -Wextra -Icore/include -Icore $(INCLUDES)
COMPILE = $(CC) $(LANGUAGE) -fPIC -fvisibility=hidden $(SANITIZE) $(CFLAGS) $(WERROR) -MMD -MP
LINK = $(CC) -pthread -rdynamic $(SANITIZE) $(CFLAGS) $(LDFLAGS)

# Kernels are compiled once for each instruction set; core/base/isa.h picks among them.
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null || uname -m)
ISAS := baseline $(if $(filter x86_64%,$(MACHINE)),avx2 avx512)
KERNEL_FLAGS = $(if $(SANITIZE),-DSANITIZED,-O3) -ffp-contract=fast -fno-math-errno
FLAGS_avx2 := -mavx2 -mfma -mbmi -mbmi2 -mpopcnt -mlzcnt
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl

KERNELS := $(wildcard core/*/kernels/*.c nodes/*/kernels/*.c)
SOURCES := $(wildcard core/*/*.c core/model/onnx/*.c core/nn/cpu/*.c core/runtime/*/*.c nodes/*/*.c)
LIBRARY := $(SOURCES:%.c=$(BUILD)/objects/%.o) $(BUILD)/generated/onnx.pb-c.o \
           $(foreach isa,$(ISAS),$(KERNELS:%.c=$(BUILD)/objects/%.$(isa).o))
APP := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard apps/*.c))
TESTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c tests/*/test_*.c))

ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.PHONY: all packages demo test test-unit test-program test-python bench fuzz lint lint-c lint-python format \
        reference reference-is-current clean

# ---- Building ---------------------------------------------------------------------------------

# MPI is optional, and lies in a module of its own so that no other run has to load it. MPI= leaves
# it out.
MPI ?= $(shell pkg-config --exists ompi-c 2>/dev/null && echo ompi-c)
MPI_MODULE = $(if $(MPI),$(BUILD)/evloom-mpi.so)
MPI_INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MPI)))

all: $(BUILD)/evloom $(MPI_MODULE)

# A short line for each file, or with V=1 the whole command.
show = $(if $(V),,@echo '$(1)';)

$(BUILD)/evloom: $(APP) $(LIBRARY)
	$(call show,link $@) $(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/evloom-mpi.so: core/runtime/cluster/mpi_module/module.c core/runtime/cluster/mpi.h
	@mkdir -p $(@D)
	$(call show,link $@) $(CC) $(LANGUAGE) $(MPI_INCLUDES) -shared -fPIC $(CFLAGS) $(WERROR) \
	  $(LDFLAGS) -o $@ $< $(shell pkg-config --libs $(MPI))

$(BUILD)/tests: $(TESTS) $(LIBRARY)
	$(call show,link $@) $(LINK) -o $@ $^ $(LIBRARIES) -lcunit

$(BUILD)/fuzz_%: $(BUILD)/objects/tests/fuzz/fuzz_%.o $(LIBRARY)
	$(call show,link $@) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(TESTS): LANGUAGE += -Itests

# The file that the loader would look for, had this library been linked.
soname = $(shell $(CC) -shared -nostdlib $(LDFLAGS) -o $(@D)/$(1).probe -Wl,--no-as-needed \
           $(shell mkdir -p $(@D); pkg-config --libs $(1)) && \
           readelf -d $(@D)/$(1).probe | sed -n 's/.*NEEDED.*\[\(lib$(1).*\)\]/\1/p' | head -1)
$(BUILD)/objects/core/formats/hdf5_library.o build/tidied/core/formats/hdf5_library: \
  LANGUAGE += -DHDF5_SONAME='"$(call soname,hdf5)"'
$(BUILD)/fuzz_hdf5: LIBRARIES += $(shell pkg-config --libs hdf5)

# `evloom new` holds these files as text.
$(BUILD)/objects/apps/new.o: $(wildcard core/include/evloom/*.h $(addprefix examples/*/,*.c *.py *.json Makefile))

$(BUILD)/objects/core/model/json.o: $(wildcard models/*.json)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: core/model/onnx/%.proto
	@mkdir -p $(@D)
	$(call show,protoc-c $<) protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/onnx.pb-c.o: $(BUILD)/generated/onnx.pb-c.c
	$(call show,cc $<) $(COMPILE) -c -o $@ $<

ONNX_READER := $(foreach source,$(basename $(wildcard core/model/onnx/*.c)), \
                 $(BUILD)/objects/$(source).o build/tidied/$(source))
$(ONNX_READER): $(BUILD)/generated/onnx.pb-c.h
$(ONNX_READER): LANGUAGE += -isystem $(BUILD)/generated

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(call show,cc $<) $(COMPILE) -c -o $@ $<

define KERNEL_RULE
$(BUILD)/objects/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(call show,cc $$< ($(1))) $$(COMPILE) $$(KERNEL_FLAGS) $$(FLAGS_$(1)) -c -o $$@ $$<
endef
$(foreach isa,$(ISAS),$(eval $(call KERNEL_RULE,$(isa))))

-include $(patsubst %.o,%.d,$(LIBRARY) $(APP) $(TESTS)) $(wildcard $(BUILD)/objects/tests/fuzz/*.d)

clean:
	rm -rf $(BUILD)

include packaging/install.mk

# ---- Set-up -----------------------------------------------------------------------------------

# The goals that do their own set-up, by the group of packages.txt that they need.
PACKAGE_GROUPS := $(if $(filter packages demo deb wheel test% bench fuzz lint% format,$(MAKECMDGOALS)),build) \
                  $(if $(filter wheel test% bench lint% format,$(MAKECMDGOALS)),test) \
                  $(if $(filter lint% format,$(MAKECMDGOALS)),lint) \
                  $(filter bench fuzz deb,$(MAKECMDGOALS))
SET_UP := $(if $(strip $(PACKAGE_GROUPS)),packages)
$(LIBRARY) $(APP) $(TESTS) $(addprefix $(BUILD)/generated/onnx.pb-c.,c h): | $(SET_UP)

packages:
	@tools/install_packages $(PACKAGE_GROUPS)

# Give TEST_PYTHON or BENCH_PYTHON to use an interpreter that already has the requirements.
TEST_PYTHON ?= build/venv/bin/python
BENCH_PYTHON ?= build/bench-venv/bin/python
ready = $(patsubst %/bin/python,%/ready,$(filter build/%/bin/python,$(1)))

build/venv/ready: tests/requirements.txt
build/bench-venv/ready: tests/bench/requirements.txt
build/venv/ready build/bench-venv/ready: | $(SET_UP)
	@echo 'Installing the Python packages of $^ into $(@D)'
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $^
	@touch $@

include packaging/python.mk

# ---- Running ----------------------------------------------------------------------------------

export EVLOOM = $(abspath $(BUILD)/evloom)
export TSAN_OPTIONS = suppressions=$(abspath tools/tsan.supp)

demo: $(BUILD)/evloom
	$< run simulate output=$(BUILD)/street.raw camera.size=640x480
	$< detect $(BUILD)/street.raw $(BUILD)/demo.mp4
	@echo 'The video is $(BUILD)/demo.mp4'

# EMULATOR runs the unit tests of a build for another processor.
# UNIT=TEXT runs only the suites and tests whose names hold it; PYTEST gives pytest's arguments.
test: test-unit test-program $(if $(PYTEST),,test-python)
TESTED_ISAS ?= $(ISAS)
test-unit: $(TESTED_ISAS:%=test-unit-%)

test-unit-%: $(BUILD)/tests
	@EVLOOM_ISA=$* $(EMULATOR) $< $(UNIT) > $(BUILD)/tests-$*.log 2>&1; status=$$?; \
	  printf 'CUnit with EVLOOM_ISA=%s\n%s\n' $* "$$(sed '1,5d' $(BUILD)/tests-$*.log)"; exit $$status

test-program: $(BUILD)/evloom $(MPI_MODULE) $(call ready,$(TEST_PYTHON)) | $(if $(filter test,$(MAKECMDGOALS)),test-unit)
	$(TEST_PYTHON) -m pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal $(PYTEST)

# Python itself is not built with a sanitizer, whose library must then be loaded first.
PRELOAD = $(if $(SANITIZE),ASAN_OPTIONS=detect_leaks=0 \
            LD_PRELOAD="$$($(CC) -print-file-name=lib$(notdir $(BUILD)).so) libstdc++.so.6")
test-python: python $(call ready,$(TEST_PYTHON)) | $(if $(filter test,$(MAKECMDGOALS)),test-program)
	PYTHONPATH=$(abspath $(BUILD)/python) $(PRELOAD) \
	  $(TEST_PYTHON) -m pytest --numprocesses=auto --maxprocesses=8 tests/python $(PYTEST)

AREA ?= *
bench: export PYTHONPATH = $(abspath $(BUILD)/python)
bench: python $(MPI_MODULE) $(call ready,$(BENCH_PYTHON))
	@status=0; for script in tests/bench/bench_$(AREA).py; do \
	  echo "== $$script"; $(BENCH_PYTHON) $$script || status=1; done; exit $$status

# A target's inputs gather in build/fuzz/NAME, starting from those in tests/fuzz/NAME.
FUZZ_SECONDS ?= 60
FUZZED := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_$(AREA).c))

fuzz: | $(SET_UP)
	@$(MAKE) --no-print-directory BUILD=build/fuzz CC=clang $(FUZZED:%=fuzz-%)

.PRECIOUS: $(BUILD)/fuzz_% $(BUILD)/objects/%.o
fuzz-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=2048 -verbosity=0 \
	  -print_final_stats=1 -artifact_prefix=$(BUILD)/$*- $(BUILD)/$* $(wildcard tests/fuzz/$*/)

reference: $(BUILD)/evloom
	$< nodes --schema > schemas/graph.schema.json
	$< nodes --markdown > docs/nodes.md

reference-is-current: $(BUILD)/evloom
	@$< nodes --schema | diff -u schemas/graph.schema.json - && \
	  $< nodes --markdown | diff -u docs/nodes.md - || \
	  { echo 'An option table has changed: run `make reference`.'; exit 1; }

# ---- Style ------------------------------------------------------------------------------------

FILES ?= $(shell find $(wildcard apps core examples nodes packaging python tests tools) -name build -prune \
                 -o -name '*.[ch]' -print -o -name '*.py' -print)
C_FILES := $(filter %.c %.h,$(FILES))
PYTHON_FILES := $(filter %.py,$(FILES))
TYPED_FILES := $(filter-out tests/cli/% tests/oracle/% tests/python/% python/setup.py,$(PYTHON_FILES))
TIDIED := $(patsubst %.c,build/tidied/%,$(filter %.c,$(C_FILES)))
TIDIED := $(if $(MPI),$(TIDIED),$(filter-out %/mpi_module/module,$(TIDIED)))

lint: $(if $(C_FILES),lint-c) $(if $(PYTHON_FILES),lint-python)

lint-c: $(TIDIED) | $(SET_UP)
	$(call show,clang-format) clang-format --dry-run --Werror $(C_FILES)
	$(call show,check_folders) tools/check_folders $(C_FILES)

build/tidied/core/runtime/cluster/mpi_module/module: LANGUAGE += $(MPI_INCLUDES)

# Headers are checked with the files that include them, and kernels in their widest form.
build/tidied/%: %.c .clang-tidy $(wildcard core/*/*.h core/*/*/*.h nodes/*/*.h) | $(SET_UP)
	@mkdir -p $(@D)
	$(call show,clang-tidy $<) clang-tidy --quiet $< -- $(LANGUAGE) -Itests -fno-caret-diagnostics \
	  $(if $(filter-out core/base/error.c,$<),-include tools/analyser_hints.h) \
	  $(if $(findstring /kernels/,$<),$(FLAGS_$(lastword $(ISAS))))
	@touch $@

lint-python: $(call ready,$(TEST_PYTHON))
	$(call show,ruff) $(TEST_PYTHON) -m ruff check --quiet $(PYTHON_FILES)
	$(call show,ruff format) $(TEST_PYTHON) -m ruff format --quiet --diff $(PYTHON_FILES)
	$(if $(TYPED_FILES),$(call show,mypy) $(TEST_PYTHON) -m mypy $(TYPED_FILES))

format: $(call ready,$(TEST_PYTHON)) | $(SET_UP)
	$(if $(C_FILES),@clang-format -i $(C_FILES))
	$(if $(PYTHON_FILES),@$(TEST_PYTHON) -m ruff format --quiet $(PYTHON_FILES))
