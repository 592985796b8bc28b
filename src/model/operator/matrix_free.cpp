// The caller's own operator, given as two functions.
#include "core/refuse.h"
#include "model/operator/source.h"

namespace unmix {
namespace {

template <class T>
class FunctionMap final : public LinearMap<T> {
 public:
  FunctionMap(const MatrixFree& functions, std::size_t parts, double scale)
      : LinearMap<T>(functions.rows * parts, functions.columns * parts),
        functions_(functions),
        split_(functions.is_complex ? 1 : parts),
        scale_(scale) {}

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    call(functions_.forward, in, this->columns, out, this->rows);
  }
  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    call(functions_.adjoint, in, this->rows, out, this->columns);
  }

 private:
  void call(const MatrixFree::Function& function, RowList<T> in, std::size_t in_size,
            RowList<T> out, std::size_t out_size) const {
    const auto place = [&](std::size_t row, std::size_t i, std::size_t size) {
      return row * size + (split_ == 1 ? i : i % 2 * size / 2 + i / 2);
    };
    std::vector<double> given(in.size() * in_size);
    std::vector<double> returned(in.size() * out_size);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t i = 0; i < in_size; ++i) given[place(row, i, in_size)] = in[row][i];
    }
    if (!in.empty()) function(in.size() * split_, given, returned);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t i = 0; i < out_size; ++i) {
        out[row][i] = static_cast<T>(returned[place(row, i, out_size)] * scale_);
      }
    }
  }

  MatrixFree functions_;
  std::size_t split_;  ///< A real operator takes a complex vector as two real ones
  double scale_;
};

class FunctionSource final : public SourceOf<FunctionSource> {
 public:
  explicit FunctionSource(const MatrixFree& functions)
      : SourceOf(Storage::kCallback, functions.rows, {functions.columns}, functions.is_complex),
        functions_(functions) {
    if (!functions.forward || !functions.adjoint)
      refuse("A needs both a forward and an adjoint function");
  }

  template <class T>
  MapPointer<T> make(std::size_t parts, double scale) const {
    return std::make_shared<FunctionMap<T>>(functions_, parts, scale);
  }

 private:
  MatrixFree functions_;
};

}  // namespace

Operator::Operator(const MatrixFree& functions)
    : Operator(std::make_shared<FunctionSource>(functions)) {}

}  // namespace unmix
