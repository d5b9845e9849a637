// What a node computes, said in a few primitives. The oracle gives each its value and its error
// bound, so a node knows nothing of types, scales or backends.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/nodes/pad.h"
#include "harness/tensor/tensor.h"

namespace convfuzz {

// A function of each element alone.
struct Curve {
  std::function<double(double)> value;
  std::function<double(double)> slope;
  // Between these, the value, the slope and the error are monotonic. At one, either side's slope is
  // right.
  std::vector<double> turns;
  // How far a correct kernel may be from the value, in units of roundoff: 2^-24 in f32.
  std::function<double(double)> error;
  double slope_error = 0;  // The same for the slope, at any input.
};

// Holds one value, which each call replaces.
class Computation {
 public:
  virtual ~Computation() = default;

  // The calls that follow are those of `then[step]`.
  virtual void Begin(size_t step) = 0;

  virtual void Pad(const node::Pad& pad) = 0;
  virtual void Convolve(const Geometry& conv, const Tensor& weight, const Tensor* bias) = 0;
  virtual void Clamp(double min, double max) = 0;
  virtual void Map(const Curve& curve) = 0;
  // `addend` has the value's shape, or one element per channel.
  virtual void Add(const Tensor& addend) = 0;
  // These take a constant per channel, which a backend may fold into its bias or its weights.
  virtual void Shift(const std::vector<double>& amounts) = 0;
  virtual void Scale(const std::vector<double>& factors) = 0;
  // Makes the value an output, as it is now.
  virtual void Emit() = 0;
};

// Makes a node's tensors from the case's seed. Stored cases depend on the order of the calls.
class OperandSource {
 public:
  virtual ~OperandSource() = default;

  // These have the type, and about the size, of the value that they join.
  virtual Tensor ChannelAddend() = 0;
  virtual std::vector<Tensor> AddendPerInput() = 0;
  // For the node's own convolution.
  virtual Tensor Weight() = 0;

  // For a node that draws its own f32 constants. Exact data needs small dyadic ones.
  virtual bool exact() const = 0;
  virtual int64_t channels() const = 0;
  virtual int64_t Between(int64_t low, int64_t high) = 0;
  virtual double Unit() = 0;                  // From 0 to 1.
  virtual double Level(int64_t largest) = 0;  // An integer of either sign, and not 0.
  virtual double Real() = 0;                  // From -1 to 1, and not near 0.
  virtual double Shift() = 0;                 // Fit to add to the value.
};

}  // namespace convfuzz
