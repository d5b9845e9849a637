// `convfuzz reference`
#include "fuzzers/convfuzz/commands.h"
#include "harness/case/case_file.h"
#include "harness/format/json.h"
#include "harness/system/error.h"
#include "oracles/expect.h"
#include "oracles/fill.h"

namespace convfuzz {

int RunReference(const std::string& path) {
  const Case c = LoadCase(path);
  if (!IsPossible(Resolve(c))) {
    throw InputError(
        path + ": the convolution is impossible: its kernel, padding and inputs leave no output");
  }
  if (c.IsInvalid()) throw InputError(path + ": a case with an invalid argument has no answer");
  if (IsStreamed(c)) throw InputError(path + ": its tensors are too large to print");
  const Expectation expected = Predict(Fill(c), {}, std::nullopt, PlainReference).expected;
  Json answer = {{"outputs", Json::array()}};
  for (size_t input = 0; input < expected.size(); ++input) {
    const std::vector<Output> outputs = OutputsOf(c, Resolve(c, input));
    for (size_t i = 0; i < outputs.size(); ++i) {
      Json tensor = {{"shape", outputs[i].shape},
                     {"dtype", Name(outputs[i].type)},
                     {"values", ValuesToJson(expected[input][i].values)}};
      if (outputs[i].gradient) {
        tensor.erase("dtype");
        answer["gradients"][input][std::string(Name(*outputs[i].gradient))] = std::move(tensor);
      } else {
        answer["outputs"].push_back(std::move(tensor));
      }
    }
  }
  fmt::print("{}\n", Dump(answer));
  return kExitClean;
}

}  // namespace convfuzz
