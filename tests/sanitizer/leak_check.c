/* Makes LeakSanitizer exact in a process that loads Vulkan drivers, with no suppressions that could
 * hide a leak of ours. */

int dlclose(void *library);

#ifdef TWI_CHECK_LEAKS
/* The Vulkan loader unloads its drivers before the check runs, and what their globals point to
 * would then look leaked. So nothing is ever unloaded. */
int dlclose(void *library) {
    (void)library;
    return 0;
}
#endif
