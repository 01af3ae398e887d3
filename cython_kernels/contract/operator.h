/* A row of the table of ops. generated/table.h has the rows, made from onnx_ops/domain.py. */
#ifndef ONNX_OPS_OPERATOR_H
#define ONNX_OPS_OPERATOR_H

#include <stddef.h>
#include <stdint.h>

#include "generated/names.h"

/* An input or an output of an op. */
typedef struct Port {
  const char* name;
  uint32_t types; /* Bit t says whether it may have the ONNX type t. 0 stands for the op's type parameter T. */
  int arity; /* An ARITY_ constant. */
  int extent; /* The EXTENT_ constant that gives its shape. */
} Port;

typedef struct Attribute {
  const char* name;
  const char* expected; /* The valid values, in words, for error messages. */
  int count; /* The number of integers in the value. More than one makes it a list. */
  const char* const* choices; /* A string's valid values, ending in NULL. It is stored as its index among them. */
  int64_t least; /* `least` and `most` are inclusive bounds on the first integer. */
  int64_t most;
  int presence; /* A PRESENCE_ constant. */
  int64_t default_value;
  size_t offset; /* The offset in Attributes of the flag that says whether it has a value. Its integers follow. */
} Attribute;

/* What a node may not have while one of its attributes has a certain choice. */
typedef struct Restriction {
  int attribute; /* An index among the op's attributes. */
  int choice;
  unsigned refused_inputs; /* Bit i stands for input i. */
  uint32_t refused_types;
} Restriction;

typedef struct Operator {
  const char* name;
  int number; /* The op's index in the table. */
  uint32_t types; /* Bit t says whether T may be the type t. */
  int layout; /* The LAYOUT_ constant that says which shapes the inputs may have. */
  int prepared_input; /* The input that is prepared when the model loads, if it is constant; -1 for none. */
  int length_input; /* The input that sets a length of the outputs, and stays on the CPU; -1 for none. */
  int gather_input; /* The optional input that names the slices of the first that are its rows; -1 for none. */
  int input_count;
  int output_count;
  int attribute_count;
  int restriction_count;
  Port inputs[MAX_INPUTS];
  Port outputs[MAX_OUTPUTS];
  Attribute attributes[MAX_ATTRIBUTES];
  Restriction restrictions[MAX_RESTRICTIONS];
} Operator;

#endif
