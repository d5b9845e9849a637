// The options of benchdnn's convolution drivers, each of which may list several values.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/import/onednn_problem.h"

namespace convfuzz {

// What stands between two `--reset`s.
class BenchdnnOptions {
 public:
  struct Setup {
    OnednnProblem problem;
    int64_t batch = 0;  // 0 keeps the descriptor's.
  };

  // Whether the option only steers benchdnn, or oneDNN's choice of code.
  static bool LeavesTheProblemAlone(const std::string& key);

  // `key` has no dashes in front. One that is not known counts as an attribute, which no case can
  // say. Throws InputError.
  void Set(std::string key, std::string value);

  // One for each combination of the values. Throws InputError if there are more than `most`.
  std::vector<Setup> Setups(size_t most) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace convfuzz
