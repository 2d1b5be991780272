"""Exits with 0 if Vulkan finds a device. A driver's files alone do not show that."""

import ctypes
import sys

INSTANCE_CREATE_INFO = 1


class InstanceCreateInfo(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("unused", ctypes.c_void_p * 7))


def count_devices() -> int:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return 0
    info = InstanceCreateInfo(INSTANCE_CREATE_INFO)
    instance = ctypes.c_void_p()
    count = ctypes.c_uint32()
    if vulkan.vkCreateInstance(ctypes.byref(info), None, ctypes.byref(instance)) == 0:
        vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), None)
        vulkan.vkDestroyInstance(instance, None)
    return count.value


if __name__ == "__main__":
    sys.exit(0 if count_devices() else 1)
