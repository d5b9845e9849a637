// A problem, said in one of XNNPACK's APIs.
#pragma once

#include <memory>

#include "backends/xnnpack/calls.h"

namespace convfuzz::xnnpack {

class Translation {
 public:
  virtual ~Translation() = default;
  // May be more exact after `Prepare`.
  virtual Path path() const = 0;
  // The calls that depend on no input's values.
  virtual void Prepare(Calls& calls) = 0;
  // The calls that run one input. Returns the result, then the value at each second consumer.
  virtual std::vector<Buffer> Run(Calls& calls, size_t input) = 0;
};

// These make no call, and refuse only what the API cannot say. `problem` outlives the result.
Answer<std::unique_ptr<Translation>> TranslateToOperator(const Problem& problem, Order order);
Answer<std::unique_ptr<Translation>> TranslateToSubgraph(const Problem& problem);

// Asks the initialized library. The newer one has none on an x86 CPU with AVX.
bool HasNchwOperators();

}  // namespace convfuzz::xnnpack
