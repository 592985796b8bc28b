/* Two layers of QPSK on four antennas, from planes of int16 samples to int8 LLRs for a decoder. */
#include <stdio.h>
#include <stdlib.h>

#include "unmix/unmix.h"

enum { kSymbols = 12, kSubcarriers = 48, kAntennas = 4, kLayers = 2, kBits = 2 };

static int16_t y[kAntennas][kSymbols][kSubcarriers][2];
static int16_t h[kLayers][kAntennas][kSubcarriers][2];
static int8_t llr[kSymbols][kSubcarriers][kLayers][kBits];

static int sent_bit(int symbol, int subcarrier, int layer, int bit) {
  return (symbol * 5 + subcarrier * 3 + layer * 2 + bit) / 4 % 2;
}

/* A real channel of 1,000 counts, with its sign changed at every other antenna of the second layer.
 * The first bit of QPSK sets the real part, to +-0.707, and the second the imaginary part. */
static void transmit(void) {
  for (int i = 0; i < kLayers * kAntennas * kSubcarriers; ++i) {
    const int f = i % kSubcarriers, m = i / kSubcarriers % kAntennas,
              k = i / kSubcarriers / kAntennas;
    const int sign = k * m % 2 == 1 ? -1 : 1;
    h[k][m][f][0] = (int16_t)(1000 * sign);
    for (int s = 0; s < kSymbols; ++s) {
      for (int bit = 0; bit < kBits; ++bit)
        y[m][s][f][bit] = (int16_t)(y[m][s][f][bit] + sign * (sent_bit(s, f, k, bit) ? -707 : 707));
    }
  }
}

int main(void) {
  /* Before the first slot. */
  const unmix_config config = {.antennas = kAntennas,
                               .layers = kLayers,
                               .bits_per_symbol = kBits,
                               .method = UNMIX_LMMSE,
                               .demap = UNMIX_MAX_LOG,
                               .llr_step = 0.25F,
                               .llr_sign = UNMIX_POSITIVE_IS_ZERO};
  char error[200];
  unmix_detector* detector = unmix_detector_create(&config, error, sizeof(error));
  if (detector == NULL) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  const size_t workspace_size = unmix_workspace_size(detector);
  void* workspace = malloc(workspace_size);

  /* For each slot. */
  transmit();
  const unmix_slot slot = {.symbols = kSymbols,
                           .subcarriers = kSubcarriers,
                           .y = unmix_planar(y, UNMIX_INT16, kSymbols, kSubcarriers, kAntennas, 1),
                           .h = unmix_planar(h, UNMIX_INT16, 1, kSubcarriers, kAntennas, kLayers),
                           .noise = 1e6F,
                           .llr = llr};
  const unmix_result result = unmix_detect(detector, &slot, workspace, workspace_size);

  int errors = 0;
  for (int i = 0; i < kSymbols * kSubcarriers * kLayers * kBits; ++i) {
    const int bit = i % kBits, k = i / kBits % kLayers, vector = i / kBits / kLayers;
    const int s = vector / kSubcarriers, f = vector % kSubcarriers;
    errors += (llr[s][f][k][bit] < 0) != sent_bit(s, f, k, bit);
  }
  printf("%s, with %d bit errors; the first LLR is %d\n", unmix_result_text(result), errors,
         llr[0][0][0][0]);
  free(workspace);
  unmix_detector_destroy(detector);
  return result != UNMIX_OK || errors > 0;
}
