// A subgraph and its values: defines each, and binds the external ones to memory for a run.
#pragma once

#include <functional>

#include "backends/xnnpack/calls.h"

namespace convfuzz::xnnpack {

bool HasDatatype(DType type);

inline Argument NoValue() { return CONVFUZZ_XNN_CONSTANT(XNN_INVALID_VALUE_ID); }

// The functions that define a value return its id. Shapes are logical: [N, C, spatial...].
class SubgraphValues {
 public:
  struct KernelForm {
    bool depthwise = false;
    bool per_channel = false;
    bool external = false;
  };

  // The older nodes take no f16 values, and the newer may quietly compute them in f32. With
  // `force_f16`, such values are defined and stored as f32, which loses nothing, and the runtime is
  // told to compute in f16.
  explicit SubgraphValues(bool force_f16) : force_f16_(force_f16) {}

  void Create(Calls& calls, size_t most_externals);
  Argument Subgraph() const { return subgraph_.Get(); }
  Argument RuntimeFlags() const;

  // `tensors` has one for each of the case's inputs, and outlives this object.
  Argument Input(Calls& calls, const char* role, std::span<const Tensor> tensors);
  Argument Output(Calls& calls, DType type, const std::function<Dims(size_t input)>& shape,
                  const Quantization& quantization);
  Argument Internal(Calls& calls, DType type, const Dims& shape, const Quantization& quantization);
  Argument Kernel(Calls& calls, const Tensor& weight, const Geometry& conv, KernelForm form);
  // A constant with an element for each channel.
  Argument Vector(Calls& calls, const char* role, const Tensor& tensor, bool per_channel);

  // The index, in what SetUp returns, of the output that was defined last.
  size_t LastOutput() const { return last_output_; }
  // Gives the runtime the shapes of one of the case's inputs.
  void Reshape(Calls& calls, const Argument& runtime, size_t input) const;
  // Fails unless the reshaped runtime has inferred the right shape for every output.
  void CheckOutputShapes(Calls& calls, const Argument& runtime, size_t input) const;
  // Gives every external value its memory for one of the case's inputs.
  std::vector<Buffer> SetUp(Calls& calls, const Argument& runtime, size_t input) const;

 private:
  // Makes an external value's memory for one of the case's inputs.
  using Binder = std::function<Buffer(Calls&, size_t)>;

  struct Definition {
    const char* role;
    DType type;
    std::vector<size_t> dims;
    const Quantization& quantization;
    Argument data = Null();
    std::optional<int64_t> channel_dim;  // If quantized per channel.
    Binder bind;                         // If external.
    bool is_output = false;
    std::span<const Tensor> inputs;  // If each of the case's inputs gives it a shape.
  };

  struct External {
    Argument id;
    Binder bind;
    std::span<const Tensor> inputs;
    std::function<Dims(size_t input)> output_shape;  // If an output.
  };

  Argument Define(Calls& calls, Definition value);
  DType Stored(DType type) const;
  Tensor Stored(const Tensor& tensor) const;

  bool force_f16_;
  Handle<xnn_subgraph_t, xnn_delete_subgraph> subgraph_;
  std::vector<External> externals_;
  size_t last_output_ = 0;
};

}  // namespace convfuzz::xnnpack
