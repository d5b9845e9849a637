// A scratch folder in which tests run the command as a user would.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "fuzzers/testing/test_rig.h"
#include "harness/campaign/results_file.h"
#include "harness/system/files.h"

namespace convfuzz {

// A depthwise convolution with a bias, which the planted fault `bias_dropped` gets wrong.
inline constexpr std::string_view kBiasCase =
    R"({"inputs": [[2, 6, 9]], "out_channels": 6, "kernel": 3, "groups": 6, "bias": true})";

class CommandTest : public testing::Test {
 protected:
  // Returns the line's output.
  std::string Expect(int code, const std::string& line) {
    const ShellResult result = RunShell(folder_.path(), line);
    EXPECT_EQ(result.code, code) << line << '\n' << result.output;
    return result.output;
  }
  std::filesystem::path At(const std::string& name) const { return folder_.path() / name; }
  void Write(const std::string& name, std::string_view text) { WriteFile(At(name), text); }
  std::string Read(const std::string& name) { return ReadFile(At(name), kMaxResultsBytes); }
  Results Load(const std::string& run) { return LoadResults(At(run)); }

  static std::string Planted(const std::string& faults) {
    return " --backend planted:mode=plain" + (faults.empty() ? "" : ",faults=" + faults) + ' ';
  }

 private:
  ScratchFolder folder_;
};

}  // namespace convfuzz
