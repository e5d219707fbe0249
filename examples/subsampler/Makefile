# A plugin needs the one header evloom/node.h, and no library.
INCLUDE ?= ../../core/include
CFLAGS ?= -O2 -g -Wall -Wextra

refractory.so: refractory.c $(INCLUDE)/evloom/node.h
	$(CC) -std=c11 -shared -fPIC -I$(INCLUDE) $(CFLAGS) -o $@ $< -lm
