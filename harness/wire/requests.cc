#include "harness/wire/requests.h"

#include <algorithm>

#include "harness/format/hash.h"
#include "harness/format/packed.h"
#include "harness/wire/spellings.h"

namespace convfuzz {

PrepareRequest PrepareRequest::Of(std::string variant, std::span<const Task> tasks, bool packed) {
  PrepareRequest request{std::move(variant), {}, packed};
  for (const Task& task : tasks) {
    request.cases.emplace_back(std::shared_ptr<void>(), task.problem);
    request.packed &= task.problem->IsHeld();
    request.alternatives |= task.list_alternatives;
  }
  return request;
}

Frame WriteRequest(const Request& request) {
  JsonText out;
  out.text.reserve(128);
  out.text += '{';
  std::visit(
      [&]<typename Kind>(const Kind& own) {
        WriteMember(out, "request", Kind::kName);
        WriteMembers(out, own);
      },
      request);
  if (const auto* prepare = std::get_if<PrepareRequest>(&request)) {
    out.payload.reserve(4096);
    if (prepare->packed) {
      for (const auto& problem : prepare->cases) Pack(*problem, out.payload);
    } else {
      WriteMember(out, "cases", prepare->cases);
    }
  }
  out.text += '}';
  return {std::move(out.text), std::move(out.payload)};
}

Request ReadRequest(const FrameView& frame) {
  const Field header = HeaderOf(frame);
  const std::string name = header["request"].Text();
  Request request;
  for (size_t i = std::variant_size_v<Request>; i-- > 0;) {
    request = Alternative<Request>(i);
    if (std::visit([&](const auto& own) { return own.kName == name; }, request)) break;
  }
  std::visit([&](auto& own) { ReadJson(header, own, ReadingOf(frame)); }, request);
  if (auto* prepare = std::get_if<PrepareRequest>(&request)) {
    if (!prepare->packed) ReadJson(header["cases"], prepare->cases, ReadingOf(frame));
    for (std::string_view bytes = frame.payload; prepare->packed && !bytes.empty();) {
      auto problem = std::make_shared<Problem>();
      Unpack(*problem, bytes);
      prepare->cases.push_back(std::move(problem));
    }
  }
  return request;
}

int64_t PackedLayout() {
  static const auto layout = [] {
    std::string text;
    DescribeLayout<Problem>(text);
    // Any JSON reader holds 48 bits.
    return static_cast<int64_t>(HashText(text) >> 16);
  }();
  return layout;
}

}  // namespace convfuzz
