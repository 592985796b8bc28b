#include "core/isa.h"

#include <hwy/targets.h>

#include <atomic>
#include <cstdlib>

#include "core/refuse.h"
#include "unmix/execution.h"

namespace unmix {
namespace {

const char* name_of(Isa isa) {
  return isa == Isa::kAvx512 ? "avx512" : isa == Isa::kAvx2 ? "avx2" : "baseline";
}

std::vector<Isa> usable() {
  std::vector<Isa> sets;
#ifdef UNMIX_HAS_AVX512
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0) sets.push_back(Isa::kAvx512);
#endif
#ifdef UNMIX_HAS_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) sets.push_back(Isa::kAvx2);
#endif
  sets.push_back(Isa::kBaseline);
  return sets;
}

Isa find(std::string_view name, const char* argument) {
  std::string choices;
  for (const Isa isa : usable()) {
    if (name == name_of(isa)) return isa;
    choices += (choices.empty() ? "" : ", ") + std::string(name_of(isa));
  }
  refuse(argument, " is '", name, "'; this machine runs ", choices);
}

// A static in a function would take a lock, which a fork can leave held.
constexpr int kNotChosen = -1;
std::atomic<int> chosen = kNotChosen;

}  // namespace

Isa active_isa() {
  if (chosen == kNotChosen) {
    const char* forced = std::getenv("UNMIX_ISA");
    const bool is_forced = forced != nullptr && *forced != '\0';
    chosen = static_cast<int>(is_forced ? find(forced, "UNMIX_ISA") : usable().front());
  }
  return static_cast<Isa>(chosen.load());
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Isa isa : usable()) names.emplace_back(name_of(isa));
  return names;
}

std::string instruction_set() { return name_of(active_isa()); }

void set_instruction_set(std::string_view name) {
  chosen = static_cast<int>(find(name, "the instruction set"));
}

}  // namespace unmix
