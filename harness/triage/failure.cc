#include "harness/triage/failure.h"

#include <algorithm>
#include <cctype>
#include <sstream>

namespace convfuzz {
namespace {

constexpr size_t kSymptomLength = 100;

}  // namespace

std::string Symptom(std::string_view message) {
  std::string symptom;
  std::string word;
  int depth = 0;
  bool has_digit = false;
  for (const unsigned char c : std::string(message.substr(0, message.find('\n'))) + ' ') {
    if (std::isalnum(c) != 0 || c == '_') {
      word += static_cast<char>(c);
      has_digit |= std::isdigit(c) != 0;
      continue;
    }
    if (!word.empty() && !has_digit && depth == 0 && symptom.size() < kSymptomLength) {
      symptom += (symptom.empty() ? "" : " ") + word;
    }
    depth = std::max(0, depth + (c == '[' ? 1 : c == ']' ? -1 : 0));
    word.clear();
    has_digit = false;
  }
  return symptom;
}

Signature Signature::Of(const Outcome& outcome) {
  const bool has_message = outcome.verdict == Verdict::kRefused ||
                           outcome.verdict == Verdict::kContract ||
                           outcome.verdict == Verdict::kHarnessError;
  return {outcome.verdict, outcome.path.family, has_message ? Symptom(outcome.reason) : ""};
}

bool MayShareCause(Verdict a, Verdict b) {
  const auto may_be_stray = [](Verdict kind) {
    return kind == Verdict::kWrongValues || kind == Verdict::kCrash || kind == Verdict::kMemory;
  };
  return a == b || (may_be_stray(a) && may_be_stray(b));
}

std::string DeathOf(Verdict kind, const std::string& reason, const std::string& log) {
  if (kind != Verdict::kCrash) return kind == Verdict::kMemory ? Symptom(reason) : "";
  const size_t found = log.find(": Assertion ");
  if (found == std::string::npos) return reason;
  // Kernels number their pointers, and which one fails is chance.
  return Symptom(std::string_view(log).substr(found + 2));
}

std::string CrashFrame(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!line.contains(".so") || !line.contains(")[0x") || line.contains("/libc.so")) continue;
    line.resize(line.rfind('['));
    return line.substr(line.rfind('/') + 1);
  }
  return "";
}

Failure Failure::Of(const Outcome& outcome, const Variant& variant) {
  return {outcome.failing.value(),
          variant,
          Signature::Of(outcome),
          outcome.path.name,
          outcome.stage,
          outcome.reason,
          outcome.log,
          outcome.diagnosis,
          outcome.history};
}

}  // namespace convfuzz
