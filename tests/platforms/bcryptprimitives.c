/* A DLL of Windows 10 that wgpu-native needs, and that Wine 8 lacks. */
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(void *data, ULONG bytes); /* RtlGenRandom */
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T bytes);

BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T bytes) { return SystemFunction036(data, (ULONG)bytes); }
