/* One run of one op, as every host (ONNX Runtime, NumPy) hands it to every kernel (CPU, CUDA). */
#ifndef ONNX_OPS_CALL_H
#define ONNX_OPS_CALL_H

#include "operator.h"

/* The values of ONNX's TensorProto.DataType. */
enum {
  FLOAT32 = 1, UINT8 = 2, INT8 = 3, UINT16 = 4, INT16 = 5, INT32 = 6, INT64 = 7, STRING = 8,
  BOOL = 9, FLOAT16 = 10, FLOAT64 = 11, UINT32 = 12, UINT64 = 13, BFLOAT16 = 16
};

enum { NO_ERROR, BAD_INPUT, OUT_OF_MEMORY, RUNTIME_FAILURE };

/* A limit on counts of items. It exceeds any memory, yet its product with an item's size cannot overflow. */
#define MAX_ITEMS ((int64_t)1 << 48)

typedef struct String {
  const char* bytes;
  size_t length;
} String;

typedef struct Tensor {
  const void* data;
  size_t item_size; /* The bytes from one element to the next. An element of a string tensor starts with a String. */
  int64_t size;
  int64_t rank;
  int64_t* shape; /* The call's own copy. */
  int type;
} Tensor;

/* The first input, reshaped to [outer, length, inner], where `length` is that of the op's axis. A lane is one of the
 * outer * inner vectors along that axis. For an op on segments the axis is the first, and `inner` is a row's width. */
typedef struct Lanes {
  int64_t outer;
  int64_t length;
  int64_t inner;
} Lanes;

/* A stack of scratch memory: the host's small buffer first, then blocks from its allocator. */
typedef struct Scratch {
  char* next;
  char* end;
  void* newest_block;
  size_t allocated; /* The bytes in all the blocks. */
} Scratch;

typedef struct Call Call;
typedef void (*ParallelBody)(void* argument, size_t index);

/* A function that fails records why in the call, and returns 0 or NULL. */
typedef struct Host {
  /* Several threads may call these two at once, each with a call of its own. */
  void* (*allocate)(Call*, size_t bytes);
  void (*release)(Call*, void* memory);
  void (*parallel_for)(Call*, ParallelBody body, size_t count, void* argument);
  /* For a string output, `*data` is a handle to give to copy_string. */
  int (*make_output)(Call*, int index, const int64_t* shape, int64_t rank, void** data);
  /* Copies an element of the first input to an output. */
  int (*copy_string)(Call*, int64_t source, void* output, int64_t target);
  /* For the device kernels. Released memory may be given out again at once, whatever is queued on the stream. */
  void* (*allocate_on_device)(Call*, size_t bytes);
  void (*release_on_device)(Call*, void* memory);
} Host;

struct Call {
  const Host* host;
  void* host_state;
  const Operator* op;
  int type; /* T: that of every input and output whose type the op leaves open. */
  Tensor* inputs;
  int64_t input_count; /* Each optional input counts. The tensor of one that is left out is all zeros. */
  unsigned left_out_inputs; /* Bit i stands for input i. */
  int64_t length; /* The value of the op's length input, which has been checked. */
  Attributes attributes;
  Lanes lanes;
  Tensor broadcast; /* For an op on rows: the broadcast shape and size, which are its output's. */
  unsigned wanted_outputs; /* Bit i stands for output i. */
  const void* prepared; /* What the op made of its prepared input when the model loaded, or NULL. */
  uint64_t seed;
  int max_workers;
  void* stream; /* The device kernels' cudaStream_t. */
  const Call* loaded; /* For the device kernels: the node's own call, whose host serves for as long as it lasts. */
  Scratch scratch;
  size_t peak_allocated; /* The peak of scratch.allocated. */
  int rehashes; /* How often colliding hashes made the kernel start again with another seed. */
  int error;
  char message[384];
};

typedef int (*Kernel)(Call*);

/* Builds an op's table of a constant input, in scratch memory that lasts as long as the node. All runs share the table,
 * and only read it. Returns NULL on failure. */
typedef const void* (*Prepare)(Call*, const Tensor* constant);

/* All the CPU kernels, as compiled for one instruction set. */
typedef struct KernelSet {
  Kernel run[OP_COUNT];
  Prepare prepare[OP_COUNT];
  int (*normalise_bools)(Call*, Tensor*);
  int (*round_to_halves)(Call*, Tensor*);
} KernelSet;

/* The kernels of a build with CUDA. Test builds run them under the CPU provider instead. */
typedef struct DeviceKernels {
  const char* provider; /* NULL for the CPU provider. */
  const char* architectures;
  Kernel run[OP_COUNT]; /* NULL for an op that has no device kernel. */
  const char* (*why_unusable)(void); /* NULL if they can run on the current device. Starts the driver. */
  /* Copies to or from the device on the call's stream, and waits. It works even where the kernels are unusable. */
  int (*copy)(Call*, void* target, const void* source, size_t bytes);
  void (*abandon_capture)(void* stream); /* Invalidates the CUDA graph that the stream is being captured in, if any. */
  /* For any op. The result is from allocate_on_device, or NULL if there is nothing to gain. Runs keep its seed. */
  Prepare prepare;
  void (*unload)(const Call* loaded); /* Releases the scratch memory that is still held for a node. May be NULL. */
} DeviceKernels;

/* Returns the port's type, or 0 if it may have one of several. */
static inline int port_type(const Port* port, int common_type) {
  if (port->types == 0) return common_type;
  return port->types & (port->types - 1) ? 0 : __builtin_ctz(port->types);
}

static inline int has_input(const Call* call, int64_t input) {
  return input >= MAX_INPUTS || !((call->left_out_inputs >> input) & 1);
}

static inline int wants(const Call* call, int output) { return (call->wanted_outputs >> output) & 1; }

static inline int scalar_output(Call* call, void** data) {
  return call->host->make_output(call, 0, NULL, 0, data);
}

static inline int vector_output(Call* call, int index, int64_t length, void** data) {
  return call->host->make_output(call, index, &length, 1, data);
}

/* Leaves `*data` NULL if the node doesn't have this output. */
static inline int optional_output(Call* call, int index, int64_t length, int64_t** data) {
  void* memory = NULL;
  int made = !wants(call, index) || vector_output(call, index, length, &memory);
  *data = (int64_t*)memory;
  return made;
}

static inline int output_like_input(Call* call, void** data) {
  return call->host->make_output(call, 0, call->inputs->shape, call->inputs->rank, data);
}

/* Makes an output like the first input, but with another length along the op's axis, or else along the first. */
static inline int resized_output(Call* call, int index, int64_t length, void** data) {
  int64_t* resized = &call->inputs->shape[call->attributes.axis];
  *resized = length;
  int made = call->host->make_output(call, index, call->inputs->shape, call->inputs->rank, data);
  *resized = call->lanes.length;
  return made;
}

/* Makes output 0, for `count` elements of the first input or, if the node has an axis, for `count` of its slices. */
static inline int selection_output(Call* call, int64_t count, void** data) {
  return call->attributes.has_axis ? resized_output(call, 0, count, data) : vector_output(call, 0, count, data);
}

#endif
