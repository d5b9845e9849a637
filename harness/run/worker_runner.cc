#include "harness/run/worker_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/process/fork_server.h"
#include "harness/run/exchange.h"
#include "harness/run/streamed.h"
#include "harness/system/error.h"
#include "harness/system/stopwatch.h"
#include "harness/wire/replies.h"
#include "harness/wire/requests.h"

namespace convfuzz {
namespace {

// The slowest reference kernels and software drivers are several times faster than this.
constexpr double kProductsPerSecond = 5e6;
constexpr size_t kHistoryLength = 1024;

// A budget is for cases that run alone, as many of triage's must. One of a batch would then cost
// between its share and the whole, so this is how many shares it is taken to cost.
double Alone(size_t batch) { return std::sqrt(static_cast<double>(batch)); }

}  // namespace

Description Describe(const Command& command, std::string_view options, const Limits& limits) {
  Process process(command, limits);
  return Ask(process, WriteRequest(DescribeRequest{std::string(options)}), kStartSeconds,
             ReadDescription);
}

WorkerRunner::WorkerRunner(const Target& target, Limits limits)
    : target_(target), limits_(std::move(limits)) {
  if (limits_.timeout_seconds == 0) limits_.timeout_seconds = target.description.timeout_seconds;
}

std::unique_ptr<Process> WorkerRunner::Start() const {
  static const Frame ping = WriteRequest(PingRequest{TraitNames(~TraitSet())});
  auto process = std::make_unique<Process>(target_.command, limits_);
  Ask(*process, ping, kStartSeconds, [](const FrameView&) {});
  return process;
}

WorkerRunner::Worker& WorkerRunner::Started(const Variant& variant) {
  Worker& worker = workers_[variant.process];
  if (worker.process && worker.log->size() >= 2 * kHistoryLength) {
    worker.log =
        std::make_shared<std::vector<Trial>>(worker.log->end() - kHistoryLength, worker.log->end());
    // What a library caches or leaks over many cases is no one case's fault.
    if (worker.process->ResidentBytes() > limits_.memory_bytes / 4) worker.process.reset();
  }
  if (worker.process) return worker;
  if (target_.command.fork_server) target_.command.fork_server->WarmUp(variant.options);
  const Stopwatch starting;
  worker = {Start(), std::make_shared<std::vector<Trial>>(), starting.Seconds()};
  restart_seconds_ += starting.Seconds();
  return worker;
}

double WorkerRunner::TimeLimit(std::span<const Task> tasks) const {
  // A batch that is merely slow loses nothing but time, since it is then sent in parts.
  double seconds = limits_.timeout_seconds;
  for (const Task& task : tasks) {
    seconds += static_cast<double>(LoopTurns(task.problem->graphs)) *
               (1 + task.problem->spelled.gradients.size()) / kProductsPerSecond;
  }
  return seconds;
}

size_t WorkerRunner::RunUntilDeath(const Variant& variant, std::span<const Task> tasks,
                                   size_t batch, std::span<Execution> executions) {
  Worker& worker = Started(variant);
  // Handed back only after the last reply, so that an interruption leaves none half read.
  std::unique_ptr<Process> process = std::move(worker.process);
  process->ClearLog();
  Stopwatch running;
  size_t timed_from = 0;  // The first case of a process pays for its warm-up.
  const bool packed = target_.description.packed_layout == PackedLayout();
  const auto group_at = [&](size_t first) {
    return tasks.subspan(first, std::min(batch, tasks.size() - first));
  };
  for (size_t first = 0; first < tasks.size(); first += batch) {
    const std::span<const Task> group = group_at(first);
    process->Send(WriteRequest(PrepareRequest::Of(variant.options, group, packed)));
    for (size_t i = 0; i < group.size(); ++i)
      process->Send(WriteRequest(RunRequest{i, group[i].inputs}));
  }
  // A case that is declined at once, or a large one, says little of the rest.
  const auto is_ordinary = [](const Task& task) {
    return LoopTurns(task.problem->graphs) < kProductsPerSecond;
  };
  const auto await = [&](std::span<const Task> about, Execution& execution, auto read) {
    const Stopwatch waiting;
    if (AwaitReply(*process, TimeLimit(about), execution, read)) return true;
    restart_seconds_ += waiting.Seconds();
    return false;
  };
  for (size_t first = 0; first < tasks.size(); first += batch) {
    const std::span<const Task> group = group_at(first);
    const std::span<Execution> answers = executions.subspan(first, group.size());
    for (size_t i = 0; i < group.size(); ++i) {
      answers[i] = {.history = {worker.log, worker.log->size()}};
      worker.log->push_back({WithoutModel(group[i].problem->spelled), variant.options});
    }
    if (!await(group, answers[0],
               [&](const FrameView& frame) { return ReadPrepareReply(frame, answers); })) {
      if (group.size() == 1) return first + 1;
      for (size_t done = 0; done < group.size();) {
        done += RunUntilDeath(variant, group.subspan(done), (group.size() + 3) / 4,
                              answers.subspan(done));
      }
      return first + group.size();
    }
    for (size_t i = 0; i < group.size(); ++i) {
      if (!await(group.subspan(i, 1), answers[i],
                 [&](const FrameView& frame) { return ReadRunReply(frame, answers[i]); })) {
        return first + i + 1;
      }
      if (const auto starting = std::exchange(worker.start_seconds, std::nullopt)) {
        const double seconds = std::exchange(running, {}).Seconds() / Alone(group.size());
        const bool is_telling = std::ranges::all_of(group, is_ordinary);
        target_.costs->AddStart(*starting + (is_telling ? seconds : 0));
        if (answers[0].ok() && is_telling) target_.costs->AddFirstCase(seconds);
        timed_from = group.size();
      }
    }
  }
  if (const auto ran =
          std::ranges::count_if(executions.first(tasks.size()).subspan(timed_from), &Execution::ok);
      ran > 0 && std::ranges::all_of(tasks, is_ordinary))
    target_.costs->AddCase(running.Seconds() / ran * Alone(std::min(batch, tasks.size())));
  worker.process = std::move(process);
  return tasks.size();
}

std::vector<Execution> WorkerRunner::Send(const Variant& variant, std::span<const Task> tasks) {
  std::vector<Execution> executions(tasks.size());
  for (size_t done = 0; done < tasks.size();) {
    const auto is_streamed = [](const Task& task) {
      return FootprintOf(task.problem->spelled, task.problem->graphs).IsStreamed();
    };
    const std::span<const Task> rest = tasks.subspan(done);
    const auto whole = static_cast<size_t>(std::ranges::find_if(rest, is_streamed) - rest.begin());
    if (whole > 0) {
      done += RunUntilDeath(variant, rest.first(whole), target_.description.batch,
                            std::span(executions).subspan(done));
    } else {
      executions[done++] = RunStreamed([this] { return Start(); }, variant, rest[0],
                                       TimeLimit(rest.first(1)), limits_.memory_bytes);
    }
  }
  return executions;
}

std::optional<Reproducer> WorkerRunner::Export(const Variant& variant, const Problem& problem,
                                               const Expectation& expected) {
  Worker& worker = Started(variant);
  std::unique_ptr<Process> process = std::move(worker.process);
  const Task task{&problem};
  auto reproducer = Ask(*process, WriteRequest(ExportRequest{variant.options, problem, expected}),
                        TimeLimit({&task, 1}), ReadReproducer);
  worker.process = std::move(process);
  return reproducer;
}

}  // namespace convfuzz
