/* Stands in for DXC, and says when a runtime asks it for a compiler. */
#include <stdio.h>
#include <windows.h>

__declspec(dllexport) HRESULT WINAPI DxcCreateInstance(REFCLSID kind, REFIID interface_id,
                                                       void **instance);

HRESULT WINAPI DxcCreateInstance(REFCLSID kind, REFIID interface_id, void **instance) {
    (void)kind, (void)interface_id, (void)instance;
    puts("DXC was asked for");
    return E_FAIL;
}
