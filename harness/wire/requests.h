// What the driver asks of a worker. docs/protocol.md describes each request.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/wire/frame.h"
#include "harness/worker/execution.h"

namespace convfuzz {

// The answer to it shows only that the worker has started.
struct PingRequest {
  static constexpr std::string_view kName = "ping";
  std::vector<std::string> traits;

  static constexpr auto Schema() { return std::tuple(Key("traits", &PingRequest::traits)); }
};

struct DescribeRequest {
  static constexpr std::string_view kName = "describe";
  std::string options;

  static constexpr auto Schema() {
    return std::tuple(Key("options", &DescribeRequest::options, Presence::kAlways));
  }
};

struct PrepareRequest {
  static constexpr std::string_view kName = "prepare";
  std::string variant;
  std::vector<std::shared_ptr<const Problem>> cases;
  bool packed = false;  // The cases are plain bytes in the payload.
  bool alternatives = false;

  // It points into `tasks`.
  static PrepareRequest Of(std::string variant, std::span<const Task> tasks, bool packed = false);
  static constexpr auto Schema() {
    return std::tuple(Key("variant", &PrepareRequest::variant, Presence::kAlways),
                      Key("cases", &PrepareRequest::cases).As<ByHand>(),
                      Key("packed", &PrepareRequest::packed),
                      Key("alternatives", &PrepareRequest::alternatives));
  }
};

struct RunRequest {
  static constexpr std::string_view kName = "run";
  size_t index = 0;
  std::vector<size_t> inputs;
  bool keep = false;  // The outputs stay with the worker, to be fetched.

  static constexpr auto Schema() {
    return std::tuple(Key("case", &RunRequest::index, Presence::kRequired),
                      Key("inputs", &RunRequest::inputs, Presence::kRequired),
                      Key("keep", &RunRequest::keep));
  }
};

// A piece of a stored tensor, which a store request has as its payload, and a fetch's reply.
struct Piece {
  size_t tensor = 0;
  size_t at = 0;    // In bytes.
  size_t size = 0;  // In a store request, of the whole tensor.

  static constexpr auto Schema() {
    return std::tuple(Key("tensor", &Piece::tensor, Presence::kRequired),
                      Key("at", &Piece::at, Presence::kRequired),
                      Key("size", &Piece::size, Presence::kRequired));
  }
};

struct StoreRequest : Piece {
  static constexpr std::string_view kName = "store";
};

struct FetchRequest : Piece {
  static constexpr std::string_view kName = "fetch";
};

struct ExportRequest {
  static constexpr std::string_view kName = "export";
  std::string variant;
  Problem problem;
  Expectation expected;

  static constexpr auto Schema() {
    return std::tuple(Key("variant", &ExportRequest::variant, Presence::kAlways),
                      Key("case", &ExportRequest::problem, Presence::kRequired),
                      Key("expected", &ExportRequest::expected, Presence::kRequired));
  }
};

using Request = std::variant<PingRequest, DescribeRequest, PrepareRequest, RunRequest, StoreRequest,
                             FetchRequest, ExportRequest>;

Frame WriteRequest(const Request& request);
// One of an unknown kind is read as a ping. Throws InputError.
Request ReadRequest(const FrameView& frame);

// Tells this build's plain bytes from those of any build with other schemas.
int64_t PackedLayout();

}  // namespace convfuzz
