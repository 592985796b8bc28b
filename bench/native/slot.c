/* The time of a 100 MHz slot through the C interface, as a receiver would see it: the median and
 * the 99.9th percentile of many slots in a row, on one core. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "unmix/unmix.h"

enum { kSymbols = 12, kSubcarriers = 3276, kBits = 8, kMostSlots = 20000, kLeastSlots = 1000 };

typedef struct {
  const char* name;
  int antennas;
  int layers;
  unmix_method method;
  int effort;
  unmix_sample_type type;
  int planar;
} Case;

static const Case kCases[] = {
    {"LMMSE 4x1, float", 4, 1, UNMIX_LMMSE, 0, UNMIX_FLOAT32, 0},
    {"LMMSE 4x2, float", 4, 2, UNMIX_LMMSE, 0, UNMIX_FLOAT32, 0},
    {"LMMSE 4x4, float", 4, 4, UNMIX_LMMSE, 0, UNMIX_FLOAT32, 0},
    {"ZF 4x1, bfloat16 planes", 4, 1, UNMIX_ZF, 0, UNMIX_BFLOAT16, 1},
    {"ZF 4x2, bfloat16 planes", 4, 2, UNMIX_ZF, 0, UNMIX_BFLOAT16, 1},
    {"LMMSE 4x2, int16 planes", 4, 2, UNMIX_LMMSE, 0, UNMIX_INT16, 1},
    {"LMMSE 4x4, int16 planes", 4, 4, UNMIX_LMMSE, 0, UNMIX_INT16, 1},
    {"auto 4x2, effort 4, int16 planes", 4, 2, UNMIX_AUTO, 4, UNMIX_INT16, 1},
    {"auto 4x4, effort 4, int16 planes", 4, 4, UNMIX_AUTO, 4, UNMIX_INT16, 1},
};

static const float kUnit = 1.0F / 2048;
static const float kNoise = 0.004F;

static void* allocate(size_t bytes) {
  void* memory = calloc(bytes, 1);
  if (memory == NULL) abort();
  return memory;
}

static float uniform(void) { return ((float)rand() + 1) / ((float)RAND_MAX + 2); }

/* A part of a complex Gaussian of unit variance. */
static float gaussian(void) { return sqrtf(-logf(uniform())) * cosf(6.2831853F * uniform()); }

static float qam_level(void) { return (float)(2 * (rand() % 16) - 15) / sqrtf(170); }

static void put(void* data, unmix_sample_type type, ptrdiff_t index, float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  if (type == UNMIX_FLOAT32) ((float*)data)[index] = value;
  if (type == UNMIX_BFLOAT16) ((uint16_t*)data)[index] = (uint16_t)((bits + 0x8000U) >> 16U);
  if (type == UNMIX_INT16) ((int16_t*)data)[index] = (int16_t)lrintf(value / kUnit);
}

static void transmit(const Case* c, const unmix_slot* slot, void* y, void* h) {
  for (int f = 0; f < kSubcarriers; ++f) {
    float gains[4][4][2];
    for (int i = 0; i < 2 * c->antennas * c->layers; ++i) {
      const int part = i % 2, k = i / 2 % c->layers, m = i / 2 / c->layers;
      const ptrdiff_t at =
          f * slot->h.subcarrier_stride + m * slot->h.antenna_stride + k * slot->h.layer_stride;
      put(h, c->type, 2 * at + part, gains[m][k][part] = gaussian());
    }
    for (int s = 0; s < kSymbols; ++s) {
      float x[4][2];
      for (int i = 0; i < 8; ++i) x[i / 2][i % 2] = qam_level();
      for (int m = 0; m < c->antennas; ++m) {
        float re = sqrtf(kNoise) * gaussian(), im = sqrtf(kNoise) * gaussian();
        for (int k = 0; k < c->layers; ++k) {
          re += gains[m][k][0] * x[k][0] - gains[m][k][1] * x[k][1];
          im += gains[m][k][0] * x[k][1] + gains[m][k][1] * x[k][0];
        }
        const ptrdiff_t at =
            s * slot->y.symbol_stride + f * slot->y.subcarrier_stride + m * slot->y.antenna_stride;
        put(y, c->type, 2 * at, re);
        put(y, c->type, 2 * at + 1, im);
      }
    }
  }
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void report(const char* name, const unmix_detector* detector, const unmix_slot* slot) {
  static double times[kMostSlots];
  const size_t size = unmix_workspace_size(detector);
  void* workspace = allocate(size);
  int count = 0;
  for (const double end = microseconds() + 1.5e6;
       count < kLeastSlots || (count < kMostSlots && microseconds() < end); ++count) {
    const double start = microseconds();
    if (unmix_detect(detector, slot, workspace, size) < 0) abort();
    times[count] = microseconds() - start;
  }
  qsort(times, (size_t)count, sizeof(double), ascending);
  printf("| %s | %.0f | %.0f | %.0f |\n", name, times[0], times[count / 2],
         times[count - 1 - count / 1000]);
  free(workspace);
}

static void run(const Case* c) {
  const unmix_config config = {.antennas = c->antennas,
                               .layers = c->layers,
                               .bits_per_symbol = kBits,
                               .method = c->method,
                               .demap = c->method == UNMIX_AUTO ? UNMIX_APP : UNMIX_MAX_LOG,
                               .effort = c->effort,
                               .llr_step = 0.25F};
  const size_t antennas = (size_t)c->antennas, layers = (size_t)c->layers,
               vectors = (size_t)kSymbols * kSubcarriers;
  void* y = allocate(vectors * antennas * 2 * sizeof(float));
  void* h = allocate(kSubcarriers * antennas * layers * 2 * sizeof(float));
  unmix_slot slot = {.symbols = kSymbols,
                     .subcarriers = kSubcarriers,
                     .y = (c->planar ? unmix_planar : unmix_interleaved)(y, c->type, kSymbols,
                                                                         kSubcarriers, antennas, 1),
                     .h = (c->planar ? unmix_planar : unmix_interleaved)(
                         h, c->type, 1, kSubcarriers, antennas, layers),
                     .noise = kNoise,
                     .llr = allocate(vectors * layers * kBits)};
  slot.y.unit = slot.h.unit = kUnit;
  transmit(c, &slot, y, h);
  unmix_detector* detector = unmix_detector_create(&config, NULL, 0);
  report(c->name, detector, &slot);
  unmix_detector_destroy(detector);
  free(slot.llr);
  free(h);
  free(y);
}

/* An argument keeps the cases whose name holds it. */
int main(int count, char** arguments) {
  printf("| Slot | Best, us | Median | 99.9th percentile |\n|---|--:|--:|--:|\n");
  for (size_t i = 0; i < sizeof(kCases) / sizeof(kCases[0]); ++i) {
    if (count < 2 || strstr(kCases[i].name, arguments[1]) != NULL) run(&kCases[i]);
  }
  return 0;
}
