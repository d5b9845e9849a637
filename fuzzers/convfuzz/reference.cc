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
  Json outputs = Json::array();
  for (const auto& of_one_input : Predict(Fill(c), {}, std::nullopt, PlainReference).expected) {
    for (const ExpectedTensor& output : of_one_input) {
      outputs.push_back(
          {{"shape", output.shape}, {"dtype", Name(output.type)}, {"values", output.values}});
    }
  }
  fmt::print("{}\n", Dump({{"outputs", outputs}}));
  return kExitClean;
}

}  // namespace convfuzz
