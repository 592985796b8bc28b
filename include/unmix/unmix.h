/* The C interface to detection and the LDPC code, for a receiver's real-time thread.
 *
 * Make a detector or a code for each configuration before the first slot; that alone uses the heap.
 * No other call allocates, takes a lock or starts a thread, and none lets an exception out. Both
 * are immutable, so threads may share them, each with a workspace of its own.
 */
#ifndef UNMIX_UNMIX_H
#define UNMIX_UNMIX_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define UNMIX_NOEXCEPT noexcept
extern "C" {
#else
#define UNMIX_NOEXCEPT
#endif

typedef enum {
  UNMIX_OK = 0,
  /* Some vectors have LLRs of 0, or some blocks did not decode; their status says why. */
  UNMIX_SOME_FAILED = 1,
  /* After these nothing has been written. */
  UNMIX_ERROR_NULL_POINTER = -1,
  UNMIX_ERROR_SAMPLE_TYPE = -2,
  UNMIX_ERROR_NOISE = -3,
  UNMIX_ERROR_WORKSPACE = -4,
  UNMIX_ERROR_SLOT_SIZE = -5,
  UNMIX_ERROR_NOT_BITS = -6
} unmix_result;

/* Of one vector or block. */
enum {
  UNMIX_STATUS_OK = 0,
  UNMIX_STATUS_INVALID_INPUT = 1,
  UNMIX_STATUS_SINGULAR = 2,
  UNMIX_STATUS_NOT_CONVERGED = 3
};

typedef enum {
  UNMIX_AUTO = 0, /* Near ML, and exact for one layer */
  UNMIX_LMMSE = 1,
  UNMIX_ZF = 2, /* Needs as many antennas as layers */
  UNMIX_EP = 3
} unmix_method;

typedef enum { UNMIX_APP = 0, UNMIX_MAX_LOG = 1 } unmix_demap;

typedef enum {
  UNMIX_POSITIVE_IS_ONE = 0, /* ln P(1)/P(0), as in Sionna */
  UNMIX_POSITIVE_IS_ZERO = 1 /* ln P(0)/P(1), as most decoders take them */
} unmix_llr_sign;

/* Zero is the default of every field but the first three. */
typedef struct {
  int antennas;
  int layers;
  /* 2, 4, ... 12 for QAM as in 3GPP TS 38.211 section 5.1; 1 for BPSK of +1 and -1. */
  int bits_per_symbol;
  unmix_method method;
  unmix_demap demap;
  /* For UNMIX_AUTO: the most paths that a search may keep, 1 to 256, which bounds the time of a
   * slot whatever its data. Less is quicker and makes more errors on hard channels. */
  int effort;
  /* 0 gives float LLRs. Otherwise they are int8_t, in steps of this, held to +-127. */
  float llr_step;
  unmix_llr_sign llr_sign;
} unmix_config;

typedef enum { UNMIX_FLOAT32 = 0, UNMIX_BFLOAT16 = 1, UNMIX_INT16 = 2 } unmix_sample_type;

/* Complex samples in any regular layout; `unmix_interleaved` and `unmix_planar` give the usual two.
 * Strides count samples. The quickest layouts have a stride of 1 between subcarriers, or each
 * vector or matrix in one piece. */
typedef struct {
  /* Pairs of a real and an imaginary part; or, with `imaginary`, the real parts alone. */
  const void* data;
  const void* imaginary;
  unmix_sample_type type;
  /* What a count of UNMIX_INT16 is worth; 0 means 1. */
  float unit;
  ptrdiff_t symbol_stride; /* 0 for a channel that holds for all the symbols */
  ptrdiff_t subcarrier_stride;
  ptrdiff_t antenna_stride;
  ptrdiff_t layer_stride;
} unmix_samples;

/* [symbol][subcarrier][antenna][layer]. For y, `layers` is 1; for a channel that holds for all the
 * symbols, `symbols` is 1. */
unmix_samples unmix_interleaved(const void* data, unmix_sample_type type, size_t symbols,
                                size_t subcarriers, size_t antennas, size_t layers) UNMIX_NOEXCEPT;

/* [layer][antenna][symbol][subcarrier]: a plane for each. */
unmix_samples unmix_planar(const void* data, unmix_sample_type type, size_t symbols,
                           size_t subcarriers, size_t antennas, size_t layers) UNMIX_NOEXCEPT;

/* y = h x + w at each subcarrier of each symbol, where x has unit mean energy. */
typedef struct {
  size_t symbols;
  size_t subcarriers;
  unmix_samples y;
  unmix_samples h;
  /* E|w|^2, in the units of y squared: `noise_diag` has one for each antenna, or is null for
   * `noise` at all of them. A bad `noise` is an error; a bad entry, like a bad sample, gives a
   * status. */
  float noise;
  const float* noise_diag;
  /* Out: [symbol][subcarrier][layer][bit], of float or int8_t. */
  void* llr;
  /* Out, or null: [symbol][subcarrier]. */
  uint8_t* status;
} unmix_slot;

typedef struct unmix_detector unmix_detector;

/* Returns null if it cannot, and then writes the cause to `error`, unless that is null too. */
unmix_detector* unmix_detector_create(const unmix_config* config, char* error,
                                      size_t error_size) UNMIX_NOEXCEPT;
void unmix_detector_destroy(unmix_detector* detector) UNMIX_NOEXCEPT;

/* Enough for any slot, at any alignment. */
size_t unmix_workspace_size(const unmix_detector* detector) UNMIX_NOEXCEPT;

/* Runs on the calling thread. The workspace need not be cleared, and keeps nothing between calls.
 */
unmix_result unmix_detect(const unmix_detector* detector, const unmix_slot* slot, void* workspace,
                          size_t workspace_size) UNMIX_NOEXCEPT;

typedef enum { UNMIX_LLR_FLOAT32 = 0, UNMIX_LLR_INT8 = 1 } unmix_llr_type;

/* The 5G NR LDPC code of 3GPP TS 38.212. Zero is the default of every field but the first two. */
typedef struct {
  int k;                  /* The bits of a code block, with its CRC and without fillers */
  int n;                  /* The bits sent, after rate matching */
  int bits_per_symbol;    /* For the bit interleaver; by default there is none */
  int base_graph;         /* 1 or 2; by default it follows from k and the rate */
  int redundancy_version; /* 0 to 3 */
  /* For HARQ: a codeword goes on with n more bits for each of so many later versions. */
  int retransmissions;
  int later_versions[3];
  int iterations; /* The most, by default 20 */
  unmix_llr_type llr_type;
  /* What a count of int8_t is worth. By default it is estimated for each block. */
  float llr_step;
  unmix_llr_sign llr_sign;
} unmix_ldpc_config;

/* Any output may be null. A bit takes a byte. */
typedef struct {
  size_t count;
  const void* llr;     /* [block][bit of the codeword] */
  uint8_t* bits;       /* Out: [block][k] */
  void* extrinsic;     /* Out: like `llr`, what the code adds to each */
  int32_t* iterations; /* Out: [block] */
  uint8_t* status;     /* Out: [block], UNMIX_STATUS_OK if every check holds */
} unmix_blocks;

typedef struct unmix_ldpc unmix_ldpc;

/* These go as those of a detector do. The workspace is enough for any number of blocks. */
unmix_ldpc* unmix_ldpc_create(const unmix_ldpc_config* config, char* error,
                              size_t error_size) UNMIX_NOEXCEPT;
void unmix_ldpc_destroy(unmix_ldpc* code) UNMIX_NOEXCEPT;
size_t unmix_ldpc_workspace_size(const unmix_ldpc* code) UNMIX_NOEXCEPT;
unmix_result unmix_ldpc_encode(const unmix_ldpc* code, const uint8_t* bits, size_t count,
                               uint8_t* codewords, void* workspace,
                               size_t workspace_size) UNMIX_NOEXCEPT;
unmix_result unmix_ldpc_decode(const unmix_ldpc* code, const unmix_blocks* blocks, void* workspace,
                               size_t workspace_size) UNMIX_NOEXCEPT;

/* A static string. */
const char* unmix_result_text(unmix_result result) UNMIX_NOEXCEPT;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
