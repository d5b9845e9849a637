// The two ways a command ends early. What a backend does wrong is a verdict, never an exception.
#pragma once

#include <stdexcept>

namespace convfuzz {

// Bad usage or a bad file: exit code 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The harness could not do its job: exit code 3.
struct HarnessError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace convfuzz
