// What a worker tells the driver, written and read in one place. A worker may be anyone's, so
// every reader throws InputError on what the protocol does not allow.
#pragma once

#include <optional>
#include <span>

#include "harness/wire/frame.h"
#include "harness/worker/execution.h"

namespace convfuzz {

Frame DescribeReply(Description description);
Description ReadDescription(const FrameView& frame);

Frame PathNote(const Path& path);
Frame PrepareReply(std::span<const Execution* const> executions);
// Takes the runs out of `execution`.
Frame RunReply(Execution& execution);

// Each of these adds a frame's news to the executions that it is about. They return false for a
// note, after which the reply is still to come.
bool ReadPrepareReply(const FrameView& frame, std::span<Execution> executions);
bool ReadRunReply(const FrameView& frame, Execution& execution);

bool IsNote(const FrameView& frame);

Frame ExportReply(const std::optional<Reproducer>& reproducer);
std::optional<Reproducer> ReadReproducer(const FrameView& frame);

}  // namespace convfuzz
