#include "unmix/unmix.h"

const char* unmix_result_text(unmix_result result) noexcept {
  switch (result) {
    case UNMIX_OK:
      return "every vector was detected, or every block decoded";
    case UNMIX_SOME_FAILED:
      return "some vectors or blocks failed; their status says why";
    case UNMIX_ERROR_NULL_POINTER:
      return "an argument, or an array that must be given, is null";
    case UNMIX_ERROR_SAMPLE_TYPE:
      return "the type of y or h is not an unmix_sample_type";
    case UNMIX_ERROR_NOISE:
      return "noise must be a finite variance, 0 or more (linear, not dB)";
    case UNMIX_ERROR_WORKSPACE:
      return "the workspace is smaller than its size function says";
    case UNMIX_ERROR_SLOT_SIZE:
      return "a slot may have at most 2^31 vectors";
    case UNMIX_ERROR_NOT_BITS:
      return "a byte of the bits is neither 0 nor 1";
  }
  return "this is not an unmix_result";
}
