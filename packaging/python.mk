# The Python package and its wheel. The Makefile includes this, and setup.py calls it.

# Any Python from 3.10 has the headers for all of them.
PYTHON ?= python3
PYTHON_TO ?= $(BUILD)/python/evloom
PYTHON_INCLUDES = $(eval PYTHON_INCLUDES := -isystem $(shell $(PYTHON) -c \
                    'import sysconfig; print(sysconfig.get_path("include"))'))$(PYTHON_INCLUDES)
NATIVE := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard python/native/*.c))
PYTHON_SOURCES = $(shell cd python/evloom && find . -name '*.py' -o -name '*.pyi' -o -name py.typed)

.PHONY: python python-modules wheel test-wheel
$(NATIVE): | $(SET_UP)
$(NATIVE) $(NATIVE:$(BUILD)/objects/%.o=build/tidied/%): LANGUAGE += $(PYTHON_INCLUDES)
-include $(NATIVE:.o=.d)

# It holds the command too, which runs inside Python when a graph has Python nodes.
$(BUILD)/_native.abi3.so: $(NATIVE) $(filter-out %/program.o,$(APP)) $(LIBRARY) packaging/python.map
	$(call show,link $@) $(CC) -shared -pthread $(SANITIZE) $(CFLAGS) $(LDFLAGS) -o $@ \
	  $(filter %.o,$^) -Wl,--version-script=packaging/python.map,-Bsymbolic,--as-needed $(LIBRARIES)

python-modules: $(BUILD)/_native.abi3.so
	@mkdir -p '$(PYTHON_TO)' && install $(STRIP) $< '$(PYTHON_TO)'
	@cd python/evloom && cp --parents $(PYTHON_SOURCES) '$(abspath $(PYTHON_TO))'

# A library that is loaded on demand gets a stub that links it, so that auditwheel bundles it too.
python: python-modules $(BUILD)/evloom
	@install -D $(STRIP) $(BUILD)/evloom '$(PYTHON_TO)/bin/evloom'
	@mkdir -p '$(PYTHON_TO)/share/evloom' '$(PYTHON_TO)/lib/evloom'
	@cp --parents $(SHARED_FILES) '$(PYTHON_TO)/share/evloom'
	@for name in $(LOADED_NAMES); do $(CC) -shared -nostdlib $(LDFLAGS) -o $(BUILD)/stub.so \
	  -Wl,--no-as-needed $$(pkg-config --libs $$name) && mv $(BUILD)/stub.so \
	  '$(PYTHON_TO)/lib/evloom/needs-'$$(readelf -d $(BUILD)/stub.so | \
	  sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' | head -1) || exit; done

wheel: $(call ready,$(TEST_PYTHON)) $(BUILD)/_native.abi3.so $(BUILD)/evloom
	@rm -rf $(BUILD)/wheel
	+$(TEST_PYTHON) packaging/make_wheel.py $(BUILD)/wheel $(NOTICES)

# The package's tests, with those that need PyTorch and tonic, against the installed wheel. uv
# installs PyTorch several times as fast as pip.
WHEEL_VENV := $(abspath build/wheel-venv)
test-wheel: wheel
	$(TEST_PYTHON) -m uv venv --quiet --clear --python $(TEST_PYTHON) $(WHEEL_VENV)
	$(TEST_PYTHON) -m uv pip install --quiet --python $(WHEEL_VENV) --reinstall-package evloom \
	  -r tests/python/requirements.txt $(BUILD)/wheel/*.whl
	EVLOOM=$(WHEEL_VENV)/bin/evloom EVLOOM_TESTS_NEED_ALL=1 OMP_NUM_THREADS=1 \
	  $(WHEEL_VENV)/bin/python -m pytest --numprocesses=auto --maxprocesses=8 tests/python $(PYTEST)
