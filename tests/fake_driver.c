// Stands in for NVIDIA's driver, with two made-up GPUs that can run nothing.
#include <stdio.h>
#include <stdlib.h>

int cuInit(unsigned flags) { return getenv("FAKE_DRIVER_FAILS") ? 803 : 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDriverGetVersion(int *version) { return *version = 13020, 0; }
int cuDeviceGet(int *device, int number) { return *device = number, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Made-up %d", device), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = (size_t)16 << 30, 0; }
