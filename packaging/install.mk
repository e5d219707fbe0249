# The libraries, `make install` and `make deb`. The Makefile includes this.

PREFIX ?= /usr/local
# Either PREFIX/lib or a folder in it: the library finds PREFIX/share from where it lies.
LIBDIR ?= $(PREFIX)/lib
VERSION := $(shell sed -n 's/.*define LOOM_VERSION "\(.*\)"/\1/p' core/include/evloom/run.h)
# Before 1.0 each minor version may change the interface.
SONAME := libevloom.so.$(basename $(VERSION))

.PHONY: libraries install uninstall deb
libraries: $(BUILD)/libevloom.so $(BUILD)/libevloom.a

$(BUILD)/libevloom.so: $(LIBRARY) packaging/exports.map
	$(call show,link $@) $(CC) -shared -pthread $(SANITIZE) $(CFLAGS) $(LDFLAGS) -o $@ $(LIBRARY) \
	  -Wl,-soname,$(SONAME),--version-script=packaging/exports.map,--as-needed $(LIBRARIES)

# One object, so that its private names can be made local and no node type is left behind.
$(BUILD)/libevloom.a: $(LIBRARY)
	$(call show,link $@) $(CC) -r -nostdlib -o $(BUILD)/libevloom.o $^
	@objcopy --localize-hidden $(BUILD)/libevloom.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/libevloom.o && rm $(BUILD)/libevloom.o

TO = $(DESTDIR)$(PREFIX)
SHARED_FILES = $(wildcard graphs/*.json graphs/*/*.json sweeps/*.json sweeps/*/*.json schemas/*) \
               $(wildcard models/*.safetensors)
DOCUMENTS = README.md CHANGELOG.md LICENSE tools/convert_checkpoint.py tools/label_photos.py $(wildcard docs/*.*) \
            $(filter-out %.so %/__pycache__,$(wildcard examples/*/*))
# What else the manual links to. Folders that are installed elsewhere get a link beside it.
LINKED_FOLDERS = graphs sweeps schemas models
LINKED_FILES = packages.txt $(filter-out $(LINKED_FOLDERS:%=%/%) examples/% $(LINKED_FOLDERS), \
               $(shell grep -ohP '\].\.\./\K[\w./-]+' docs/*.md | sort -u))
# The program holds a font, whose licence asks that its notice go with it.
NOTICES = fonts-dejavu-core

install: all libraries
	@echo 'Installing into $(TO)'
	@install -D $(BUILD)/evloom '$(TO)/bin/evloom'
	@$(if $(MPI_MODULE),install -Dm 644 -t '$(TO)/lib/evloom' $(MPI_MODULE))
	@install -Dm 644 -t '$(TO)/include/evloom' core/include/evloom/*.h
	@install -Dm 644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/libevloom.a
	@install -m 644 $(BUILD)/libevloom.so '$(DESTDIR)$(LIBDIR)/libevloom.so.$(VERSION)'
	@ln -sf libevloom.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	@ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libevloom.so'
	@printf '%s\n' 'prefix=$(PREFIX)' 'libdir=$(LIBDIR:$(PREFIX)/%=$${prefix}/%)' \
	  'graphsdir=$${prefix}/share/evloom/graphs' \
	  '' 'Name: evloom' 'Description: Event-camera pipelines that are drawn in JSON' \
	  'Version: $(VERSION)' 'Cflags: -I$${prefix}/include' 'Libs: -L$${libdir} -levloom' \
	  'Libs.private: -pthread -rdynamic $(LIBRARIES)' > $(BUILD)/evloom.pc
	@install -Dm 644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' $(BUILD)/evloom.pc
	@$(BUILD)/evloom manual > $(BUILD)/evloom.1
	@install -Dm 644 -t '$(TO)/share/man/man1' $(BUILD)/evloom.1
	@install -Dm 644 packaging/completion.bash '$(TO)/share/bash-completion/completions/evloom'
	@for file in $(SHARED_FILES); do install -Dm 644 $$file '$(TO)/share/evloom/'$$file || exit; done
	@for file in $(DOCUMENTS) $(LINKED_FILES); do [ -x $$file ] && mode=755 || mode=644; \
	  install -Dm $$mode $$file '$(TO)/share/doc/evloom/'$$file || exit; done
	@for name in $(LINKED_FOLDERS); do ln -sfn ../../evloom/$$name '$(TO)/share/doc/evloom/'$$name || exit; done
	@for name in $(NOTICES); do notice=/usr/share/doc/$$name/copyright; \
	  if [ -f $$notice ]; then install -Dm 644 $$notice '$(TO)/share/doc/evloom/notices/'$$name; \
	  else echo "There is no $$notice; add that notice before you pass the program on."; fi; done
	@$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ! command -v ldconfig > /dev/null || ldconfig)

uninstall:
	rm -rf '$(TO)/bin/evloom' '$(TO)/lib/evloom' '$(TO)/include/evloom' '$(TO)/share/evloom' \
	  '$(TO)/share/doc/evloom' '$(TO)/share/man/man1/evloom.1' \
	  '$(TO)/share/bash-completion/completions/evloom' \
	  '$(DESTDIR)$(LIBDIR)'/libevloom.* '$(DESTDIR)$(LIBDIR)/pkgconfig/evloom.pc'

deb: all libraries
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb/debian/evloom PREFIX=/usr \
	  LIBDIR=/usr/lib/$$(dpkg-architecture --query DEB_HOST_MULTIARCH)
	@$(MAKE) --no-print-directory python-modules \
	  PYTHON_TO=$(BUILD)/deb/debian/evloom/usr/lib/python3/dist-packages/evloom
	@LOADED='$(foreach name,$(LOADED_NAMES),$(shell pkg-config --libs $(name)))' \
	  packaging/make_deb $(BUILD) $(VERSION) $(NOTICES)
