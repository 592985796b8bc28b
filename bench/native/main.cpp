// Timings without Python. Each command prints numbers on one line, for bench/run.py to read.
#include <iostream>

#include "bench.h"

int main(int count, char** values) {
  using namespace unmix;
  const std::string command = count > 1 ? values[1] : "";
  const bench::Arguments arguments(values + std::min(count, 2), values + count);
  if (command == "peak") {
    double operations = 0;
    const double seconds = bench::best_time([&] {
      operations = dispatch(active_isa(), [](auto tag) { return bench::saturate_fma_units(tag); });
    });
    std::cout << operations / seconds << '\n';
  } else if (command == "detect") {
    bench::detection(arguments);
  } else if (command == "separate") {
    bench::separation(arguments);
  } else if (command == "job") {
    bench::job(arguments);
  } else {
    std::cerr << "usage: unmix_bench peak | detect ANTENNAS STREAMS POINTS ep|zf|ml | separate "
                 "CHANNELS SAMPLES | job NAME FOLDER\n";
    return 2;
  }
}
