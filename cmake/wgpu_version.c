/* Prints the version of the wgpu-native that it is linked to. */
#include <stdio.h>
#include <wgpu.h>

int main(void) {
    unsigned version = wgpuGetVersion();
    printf("%u.%u.%u.%u", version >> 24, version >> 16 & 255, version >> 8 & 255, version & 255);
    return 0;
}
