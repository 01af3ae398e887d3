/* The state of the process, and the instruction sets and device kernels that the build and the processor offer. */
#include "contract/call.h"

typedef struct Process {
  KernelSet cpu_kernels;
  const char* instruction_set; /* NULL if none can be used, and then `problem` says why. */
  char problem[160];
  int processor_count;
  uint64_t secret;
  int64_t calls_started;
} Process;

static Process process;

void list_kernels_baseline(KernelSet*);

#ifdef ONNX_OPS_WITH_X86_KERNELS
void list_kernels_avx2(KernelSet*);
void list_kernels_avx512(KernelSet*);

#include <cpuid.h>
/* Before version 19, Clang's __builtin_cpu_supports doesn't know this one. */
static inline int has_f16c(void) {
  unsigned unused, features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_F16C;
}

/* These must match the features that CMakeLists.txt compiles each instruction set with. */
#define HAS(feature) __builtin_cpu_supports(feature)
#define has_avx2() (HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("popcnt") && has_f16c())
#define has_avx512() (has_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
#else
#define list_kernels_avx2 list_kernels_baseline
#define list_kernels_avx512 list_kernels_baseline
#define has_avx2() 0
#define has_avx512() 0
#endif

#ifdef ONNX_OPS_WITH_NEON_KERNELS
void list_kernels_neon(KernelSet*);
#define has_neon() 1 /* Every 64-bit Arm processor has NEON. */
#else
#define list_kernels_neon list_kernels_baseline
#define has_neon() 0
#endif

#ifdef ONNX_OPS_WITH_DEVICE
extern const DeviceKernels device_kernels;
#define built_device_kernels() (&device_kernels)
#else
#define built_device_kernels() ((const DeviceKernels*)NULL)
#endif
