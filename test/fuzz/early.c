/*
 * Starts AddressSanitizer before any other library.  Left to the first malloc(),
 * it starts inside newlocale(), called by p11-kit, and the server then hangs.
 */
extern void start_sanitizer(void) __asm__("__asan_init");

__attribute__((constructor)) static void
start_first(void)
{
	start_sanitizer();
}
