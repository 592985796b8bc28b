#include <iostream>
#include <map>

#include "bench.h"
#include "core/tensor_file.h"
#include "unmix/cluster.h"
#include "unmix/code.h"
#include "unmix/detect_block.h"
#include "unmix/recover.h"
#include "unmix/regress.h"
#include "unmix/separate.h"
#include "unmix/unfolded.h"

namespace unmix::bench {
namespace {

const Execution kOneThread{.threads = 1};

/// The tensors of a file, in single precision. A name that ends in a star has complex pairs.
class Inputs {
 public:
  explicit Inputs(const std::filesystem::path& path) {
    for (const auto& [name, tensor] : TensorFile::from_bytes(read_file(path)).tensors) {
      const float* data = values_.emplace_back(tensor.values.begin(), tensor.values.end()).data();
      views_[name] = name.ends_with('*')
                         ? ArrayView(reinterpret_cast<const std::complex<float>*>(data),
                                     tensor.shape.without_last(1))
                         : ArrayView(data, tensor.shape);
    }
  }

  const ArrayView& operator[](const std::string& name) const { return views_.at(name); }

 private:
  std::vector<std::vector<float>> values_;
  std::map<std::string, ArrayView> views_;
};

double time_detection(const Inputs& in) {
  const Detector detector({Constellation::named("16qam")});
  const DetectProblem problem{.y = in["y*"], .h = in["h*"], .noise = in["noise"]};
  std::vector<Status> status(problem.y.shape()[0]);
  std::vector<float> llr(status.size() * problem.h.shape().from_end(1) * 4);
  const DetectionSpans<float> out{.llr = llr, .status = status};
  return best_time([&] { detector.run(problem, out, kOneThread); });
}

double time_decoding(const Inputs& in) {
  const Shape& shape = in["llr"].shape();
  const Ldpc code(in["bits"].shape()[1], shape[1]);
  const std::span llr(reinterpret_cast<const float*>(in["llr"].data()), shape.elements());
  std::vector<std::uint8_t> bits(in["bits"].shape().elements());
  std::vector<Status> status(shape[0]);
  return best_time([&] { code.decode(llr, {.bits = bits, .status = status}, {}, kOneThread); });
}

double time_network(const Inputs& in, const Unfolded& network) {
  std::vector<Status> status(in["y"].shape()[0]);
  std::vector<float> x(status.size() * network.columns());
  return best_time([&] { network.predict<float>(in["y"], x, status, kOneThread); });
}

double time_job(const std::string& job, const std::filesystem::path& folder) {
  const Inputs in(folder / "inputs.safetensors");
  if (job == "detect") return time_detection(in);
  if (job == "decode") return time_decoding(in);
  if (job == "predict") return time_network(in, Unfolded::load(folder / "model.safetensors"));
  const std::map<std::string, std::function<void()>> calls{
      {"detect-block",
       [&] {
         detect_block({.y = in["y*"], .y_pilots = in["y_pilots*"], .pilots = in["pilots*"]},
                      {Constellation::named("16qam")}, {}, kOneThread);
       }},
      {"recover", [&] { recover({.y = in["y"]}, Operator(in["A"]), {}, kOneThread); }},
      {"separate", [&] { separate(in["x"], {}, kOneThread); }},
      {"cluster", [&] { cluster(in["x"], {.components = 7}, {}, kOneThread); }},
      {"regress", [&] { regress(in["x"], in["y"], {}, {}, kOneThread); }},
  };
  return best_time(calls.at(job));
}

}  // namespace

void job(const Arguments& arguments) {
  std::cout << time_job(arguments.at(0), arguments.at(1)) << '\n';
}

}  // namespace unmix::bench
