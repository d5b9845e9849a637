// How the protocol spells what its schemas alone do not settle. Reading checks each value, since
// a worker may be anyone's.
#pragma once

#include "harness/format/json_codec.h"
#include "harness/wire/frame.h"
#include "harness/worker/execution.h"

namespace convfuzz {

template <>
struct Spelling<Tensor> {
  static void Write(JsonText& out, const Tensor& tensor);
  static void Read(const Field& field, Tensor& tensor, const Reading& reading);
};

template <>
struct Spelling<Problem> {
  static void Write(JsonText& out, const Problem& problem);
  static void Read(const Field& field, Problem& problem, const Reading& reading);
};

template <>
struct Spelling<ExpectedTensor> {
  static void Write(JsonText& out, const ExpectedTensor& tensor);
  static void Read(const Field& field, ExpectedTensor& tensor, const Reading& reading);
};

template <>
struct Spelling<ExportedFile> {
  static void Write(JsonText& out, const ExportedFile& file);
  static void Read(const Field& field, ExportedFile& file, const Reading& reading);
};

template <>
struct Spelling<Grid> {
  static void Write(JsonText& out, const Grid& grid);
  static void Read(const Field& field, Grid& grid, const Reading& reading);
};

template <>
struct Spelling<Path> : AsObject<Path> {
  static void Read(const Field& field, Path& path, const Reading& reading);
};

template <>
struct Spelling<Numerics> : AsObject<Numerics> {
  static void Read(const Field& field, Numerics& numerics, const Reading& reading);
};

// Valid until this thread's next call. Most headers repeat, and are parsed once. Throws InputError.
Field HeaderOf(const FrameView& frame);

inline Reading ReadingOf(const FrameView& frame) {
  // Long enough for a Python traceback.
  return {.allows_unknown_keys = true, .longest_text = 8192, .payload = frame.payload};
}

// `opening` is the start of the header's object.
template <typename Message>
Frame FrameOf(const Message& message, std::string opening = "{") {
  JsonText out{std::move(opening)};
  out.text.reserve(256);
  WriteMembers(out, message);
  out.text += '}';
  return {std::move(out.text), std::move(out.payload)};
}

void RequireWithin(const Field& object, std::string_view key, int min, int max);

}  // namespace convfuzz
