# A plugin needs the headers in evloom/, and no library.
INCLUDE ?= ../../core/include
CFLAGS ?= -O2 -g -Wall -Wextra

circling_dot.so: circling_dot.c $(wildcard $(INCLUDE)/evloom/*.h)
	$(CC) -std=c11 -shared -fPIC -I$(INCLUDE) $(CFLAGS) -o $@ $< -lm
