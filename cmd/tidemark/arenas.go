package main

/*
#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>

// glibc gives threads up to eight heaps for each core, and what is freed in one serves no other. Goroutines
// move between threads, so each heap would grow to hold most of the ledger's cache and the producer's queue.
// This runs before Go starts any thread.
__attribute__((constructor)) static void bound_arenas(void) {
	if (getenv("MALLOC_ARENA_MAX") == NULL) {
		mallopt(M_ARENA_MAX, 2);
	}
}
#endif
*/
import "C"
