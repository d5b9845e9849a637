// What the driver asks of a worker, written and read in one place.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/worker/frame.h"
#include "harness/worker/runner.h"

namespace convfuzz {

// A request that no worker knows, so that its answer shows only that the worker has started.
Frame PingRequest();
Frame DescribeRequest(std::string_view options);
Frame PrepareRequest(std::string_view variant, std::span<const Task> tasks, bool packed = false);
Frame RunRequest(size_t index, std::span<const size_t> inputs);
Frame ExportRequest(std::string_view variant, const Problem& problem, const Expectation& expected);

// Any request, with the fields that its kind has.
struct Request {
  std::string kind;
  std::string options;
  std::vector<Problem> problems;
  bool list_alternatives = false;
  size_t index = 0;
  std::vector<size_t> inputs;
  Expectation expected;
};

// Throws InputError.
Request ReadRequest(const FrameView& frame);

}  // namespace convfuzz
