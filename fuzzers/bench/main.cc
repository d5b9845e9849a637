// `convfuzz-bench`, which only ci/bench runs.
#include <fmt/format.h>

#include "fuzzers/bench/measures.h"

int main(int argc, char** argv) {
  using namespace convfuzz;
  const std::string_view measure = argc > 1 ? argv[1] : "";
  const std::string argument = argc > 2 ? argv[2] : "";
  const auto worker = [&] {
    const Command command{{argument}};
    return Target{command, Describe(command, "", {})};
  };
  try {
    if (measure == "timed-onednn") return ServeTimedOneDnn(argument);
    if (measure == "references") return std::puts(MeasureReferences().c_str()) < 0;
    if (measure == "transport") return std::puts(MeasureTransport(worker()).c_str()) < 0;
    if (measure == "guidance") return std::puts(MeasureGuidance(worker()).c_str()) < 0;
    if (measure == "faults") return std::puts(ListFaults().c_str()) < 0;
    if (measure == "observable" && argc == 5)
      return std::puts(IsObservable(worker(), argv[3], argv[4]) ? "true" : "false") < 0;
    std::fputs("convfuzz-bench is a part of ci/bench; run that\n", stderr);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "convfuzz-bench: %s\n", error.what());
    return 3;
  }
}
