// The table of planted faults. Tests and benchmarks read it to know what a search should find.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convfuzz::planted {

struct Site;

// When a fault acts.
enum class Stage : uint8_t {
  kPrepare,
  kCompute,   // Before each run computes.
  kResult,    // After it has computed.
  kBackward,  // Before it computes the gradients.
  kStore,     // After it has written its outputs.
};

struct Fault {
  std::string_view name;
  std::string_view description;
  std::string_view verdict;  // As results.json spells it.
  // The trait pattern that switches it on. Only a fault whose pattern has `impossible` acts on an
  // impossible case. The data can still hide a fault, as when a clamp covers a wrong value.
  std::vector<std::string> condition;
  Stage stage;
  void (*inject)(Site&);
};

// The faults that depend on the case alone.
std::span<const Fault> AllFaults();

// Faults that need a gradient, a special value, an invalid argument, a view or a large tensor.
std::span<const Fault> ReachFaults();

// Faults for testing triage and the oracle, which a case's traits do not fully explain.
std::span<const Fault> ProcessFaults();

// Looks in every list. Null if there is no such fault.
const Fault* FindFault(std::string_view name);

// A fault as the `faults` setting spells it: its name, or `NAME@TRAIT@TRAIT...` for another
// condition than its own. Throws InputError.
Fault ParseFault(std::string_view text);

}  // namespace convfuzz::planted
