#include "support.h"
#include "unfold/training_set.h"

namespace {

using namespace unmix;
using namespace unmix::unfolding;

constexpr std::size_t kSignals = 7;

Model small_model(const NetworkOptions& options, std::size_t parts, std::mt19937& random) {
  Model model;
  model.options = options;
  model.parts = parts;
  const auto entries = gaussians<std::complex<double>>(9UL * 14, random);
  const ComplexMatrix a = ComplexMatrix::Map(entries.data(), 9, 14) / 3;
  model.a = parts == 2 ? as_real(a) : Matrix(a.real() * std::sqrt(2));
  model.noise = 0.01;
  model.prior = {3, {0.7, 0.2, 0.1}, {0, 1, -0.5}, {0, 1, 4}};
  initialise(model);
  model.weights.scalars +=
      0.1 * Matrix::Map(gaussians<double>(100, random).data(), kScalarsALayer, options.layers);
  return model;
}

/// Half the squared error on fixed signals and, if asked, its gradient.
double loss(const Model& model, Weights* gradient) {
  const Engine<double> engine(model);
  Tape<double> tape(engine, kSignals, true);
  const Index size = model.a.cols();
  RandomStream random(1);
  for (std::size_t s = 0; s < kSignals; ++s) {
    for (Index i = 0; i < size; ++i)
      tape.truth[s][i] = random.uniform() < 0.25 ? 3 * random.normal() : 0.1 * random.normal();
    Vector::Map(tape.y[s], model.a.rows()) = model.a * Vector::Map(tape.truth[s], size);
  }
  const std::size_t depth = model.options.layers;
  forward(engine, tape, kSignals, depth);
  if (gradient != nullptr) backward(engine, tape, kSignals, depth, *gradient);
  double sum = 0;
  for (std::size_t s = 0; s < kSignals; ++s)
    sum +=
        (Vector::Map(tape.x(depth)[s], size) - Vector::Map(tape.truth[s], size)).squaredNorm() / 2;
  return sum;
}

void expect_finite_differences(const Model& model) {
  Weights gradient = model.weights.zeros(!model.uses_prior());
  loss(model, &gradient);
  for (std::size_t part = 0; part < gradient.count(); ++part) {
    for (Index i = 0; i < gradient[part].size(); i += part < 2 ? 1 : 61) {
      constexpr double kNudge = 1e-6;
      Model nudged = model;
      nudged.weights[part](i) += kNudge;
      const double above = loss(nudged, nullptr);
      nudged.weights[part](i) -= 2 * kNudge;
      const double slope = (above - loss(nudged, nullptr)) / (2 * kNudge);
      EXPECT_NEAR(gradient[part](i), slope, 1e-5 * (1 + std::abs(slope)))
          << "part " << part << " entry " << i;
    }
  }
}

UNMIX_TEST_ON_EVERY_ISA(Unfold);

TEST_P(Unfold, GradientsMatchFiniteDifferences) {
  std::mt19937 random(2);
  for (const auto kind :
       {NetworkKind::kLista, NetworkKind::kLamp, NetworkKind::kTista, NetworkKind::kVamp}) {
    for (const std::size_t parts : {1, 2}) {
      for (const bool two_step : {false, true}) {
        SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << " parts " << parts
                                        << " two-step " << two_step);
        const bool tied = two_step || kind >= NetworkKind::kTista;
        expect_finite_differences(small_model({kind, 3, tied, two_step, 1.1, 0.9}, parts, random));
      }
    }
  }
}

TEST_P(Unfold, TwoStepsAtOneAndOneAreThePlainNetwork) {
  for (const auto kind :
       {NetworkKind::kLista, NetworkKind::kLamp, NetworkKind::kTista, NetworkKind::kVamp}) {
    std::mt19937 random(3);
    Model model = small_model({kind, 4}, 1, random);
    const double plain = loss(model, nullptr);
    model.options.two_step = true;
    EXPECT_EQ(loss(model, nullptr), plain);
  }
}

/// A seeded mutation fuzzer, which earns its keep under the sanitizers.
TEST(ModelFile, ADamagedFileIsRefusedOrHarmless) {
  std::mt19937 random(4);
  for (const auto kind : {NetworkKind::kLamp, NetworkKind::kTista, NetworkKind::kVamp}) {
    const std::vector<std::byte> intact = serialise(small_model({kind, 2}, 1, random));
    EXPECT_EQ(Unfolded::from_bytes(intact).to_bytes(), intact);
    const std::size_t header =
        8 + static_cast<std::size_t>(intact[0]) + 256 * static_cast<std::size_t>(intact[1]);
    int refused = 0;
    for (int trial = 0; trial < 1500; ++trial) {
      std::vector<std::byte> bytes = intact;
      std::byte& target = bytes[random() % (trial % 4 == 0 ? bytes.size() : header)];
      target = static_cast<std::byte>(
          std::isdigit(static_cast<int>(target)) != 0 ? '0' + random() % 10 : random());
      if (trial % 10 == 0) bytes.resize(random() % bytes.size());
      try {
        const Unfolded network = Unfolded::from_bytes(bytes);
        std::vector<float> y(network.rows(), 1),
            x(network.columns() * (network.is_complex() ? 2 : 1));
        Status status{};
        network.predict<float>({y.data(), {y.size()}}, x, {&status, 1});
      } catch (const std::invalid_argument&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 750);
  }
}

}  // namespace
