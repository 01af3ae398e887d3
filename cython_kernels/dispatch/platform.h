/* What the build and the processor offer. */
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

#include "contract/call.h"

void list_kernels_baseline(KernelSet*);

#ifdef __x86_64__
void list_kernels_avx2(KernelSet*);
void list_kernels_avx512(KernelSet*);
/* The features that CMakeLists.txt compiles each set with. */
#define HAS(feature) __builtin_cpu_supports(feature)
#define has_avx2() (HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("popcnt"))
#define has_avx512() (has_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
#else
#define list_kernels_avx2 list_kernels_baseline
#define list_kernels_avx512 list_kernels_baseline
#define has_avx2() 0
#define has_avx512() 0
#endif

#ifdef ONNX_OPS_WITH_DEVICE
extern const DeviceKernels device_kernels;
#define built_device_kernels() (&device_kernels)
#else
#define built_device_kernels() ((const DeviceKernels*)NULL)
#endif

/* Scratch memory on the stack spares small calls the allocator. AddressSanitizer can't see an overrun
 * within it, so under that tool every reservation is an allocation. */
#ifdef __SANITIZE_ADDRESS__
enum { STACK_SCRATCH = 1 };
#else
enum { STACK_SCRATCH = 16384 };
#endif

static inline void run_once(void (*setup)(void)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, setup);
}
