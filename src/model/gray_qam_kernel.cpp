// The LLRs of square QAM, compiled once for each instruction set.
#include "model/gray_qam.h"

UNMIX_KERNEL_BEGIN

UNMIX_GRAY_QAM_INSTANCES(template, float)
UNMIX_GRAY_QAM_INSTANCES(template, double)

UNMIX_KERNEL_END
