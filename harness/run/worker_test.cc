#include <gmock/gmock.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "harness/case/case_file.h"
#include "harness/run/worker_runner.h"
#include "harness/system/error.h"
#include "harness/wire/replies.h"
#include "harness/wire/requests.h"
#include "harness/worker/guarded_tensor.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A problem that makes unruly_worker.cc do `act`.
Problem Acting(const std::string& act, double mark = 1, int64_t size = 4) {
  Case c{.inputs = {{1, 1, size}}, .note = act};
  if (act == "read_before") c.guard = GuardSide::kBefore;
  return {c,
          Resolve(c),
          {Tensor::From(DType::kF32, c.inputs[0], std::vector(size, mark))},
          Tensor::From(DType::kF32, {1, 1, 1}, std::vector{1.0})};
}

struct Circumstances {
  Command command{{UNRULY_WORKER}};
  int batch = 1;
  Limits limits{.timeout_seconds = 60};
};

// Runs `act` between other problems, checks that they are unharmed, and returns its execution.
Execution Among(const std::string& act, const Circumstances& circumstances = {}) {
  SCOPED_TRACE(act);
  const Target target{circumstances.command, {.batch = circumstances.batch}};
  const std::vector problems = {Acting("", 0), Acting("", 1), Acting(act, 2), Acting("", 3),
                                Acting("", 4)};
  std::vector<Task> tasks;
  tasks.reserve(problems.size());
  for (const Problem& problem : problems) tasks.push_back({&problem, {0}});
  const std::vector<Execution> executions =
      WorkerRunner(target, circumstances.limits).Execute({}, tasks);
  for (const size_t i : {0, 1, 3, 4}) {
    EXPECT_TRUE(executions[i].ok() && executions[i].runs.at(0).outputs == problems[i].inputs)
        << i << ": " << executions[i].reason;
  }
  return executions[2];
}

TEST(Worker, ADeathCostsOneCaseAndSaysHowAndWhere) {
  const Execution aborted = Among("abort");
  EXPECT_EQ(aborted.ending, Ending::kCrashed);
  EXPECT_THAT(aborted.reason, HasSubstr("signal 6"));
  EXPECT_THAT(aborted.log, HasSubstr("last words"));
  EXPECT_EQ(aborted.stage, "run");
  EXPECT_EQ(aborted.path.name, "echo:1");
  EXPECT_EQ(aborted.history.Trials().size(), 2);
  EXPECT_EQ(Among("exit").reason, "exited with code 0");
  EXPECT_EQ(Among("die_leaving_a_child").reason, "exited with code 1");
  EXPECT_THAT(Among("segfault", {Command::Shell(UNRULY_WORKER)}).reason, HasSubstr("signal 11"));
}

TEST(Worker, ADeathInABatchIsPinnedOnItsCase) {
  const Execution early = Among("abort_in_prepare", {.batch = 4});
  EXPECT_EQ(early.ending, Ending::kCrashed);
  EXPECT_EQ(early.stage, "prepare");
  EXPECT_EQ(Among("abort", {.batch = 4}).stage, "run");
}

TEST(Worker, AHangCostsOneCase) {
  for (const char* act : {"hang", "hang_ignoring_signals", "flood_forever", "endless_notes"}) {
    EXPECT_EQ(Among(act, {.limits = {.timeout_seconds = 0.5}}).ending, Ending::kHung) << act;
  }
}

TEST(Worker, PassingTheMemoryLimitCostsOneCase) {
  EXPECT_EQ(Among("hoard", {.limits = {60, size_t{128} << 20}}).reason, "passed its memory limit");
}

TEST(Worker, WhatALibraryPrintsDoesNoHarm) {
  EXPECT_TRUE(Among("print").ok());
  EXPECT_TRUE(Among("flood").ok());
}

TEST(Worker, ABrokenProtocolCostsOneCaseAndIsNotTheLibrarysFault) {
  for (const auto& [act, reason] : {std::pair{"garbage", "\"not a frame"},
                                    {"bad_json", "not valid JSON"},
                                    {"huge_frame", "past the limits"},
                                    {"overstate_shape", "not inside the payload"},
                                    {"throw", "the adapter's bug"}}) {
    const Execution execution = Among(act);
    EXPECT_EQ(Name(execution.status), "harness_error") << act;
    EXPECT_THAT(execution.reason, HasSubstr(reason));
  }
}

TEST(Worker, AStrayAccessNamesItsPlace) {
  for (const auto& [act, reason] :
       {std::pair{"read_past", "touched memory 16 bytes past the input"},
        {"read_past_on_threads", "touched memory 16 bytes past the input"},
        {"read_before", "touched memory 4 bytes before the input"},
        {"write_before", "wrote 8 bytes before the input"},
        {"write_into", "wrote into the input"}}) {
    const Execution execution = Among(act);
    EXPECT_EQ(Name(execution.status), "memory") << act;
    EXPECT_EQ(execution.reason, reason);
  }
}

TEST(Worker, TensorsLargerThanThePipesFlowBothWaysAtOnce) {
  const Target target{{{UNRULY_WORKER}}};
  const Problem problem = Acting("", 7, 1 << 20);
  for (const Execution& execution :
       WorkerRunner(target, {}).Execute({}, std::vector(3, Task{&problem, {0}}))) {
    EXPECT_TRUE(execution.runs.at(0).outputs == problem.inputs);
  }
}

TEST(Worker, OneThatCannotStartIsAHarnessError) {
  const auto describing = [](const Command& command) { return [=] { Describe(command, "", {}); }; };
  EXPECT_THAT(describing({{"convfuzz-no-such-worker"}}),
              ThrowsMessage<HarnessError>(HasSubstr("cannot run convfuzz-no-such-worker")));
  EXPECT_THAT(describing(Command::Shell("echo Welcome")),
              ThrowsMessage<HarnessError>(HasSubstr("\"Welcome")));
  EXPECT_EQ(Describe({{UNRULY_WORKER}}, "", {}).name, "unruly");
}

TEST(Worker, AStopRequestInterruptsAHang) {
  const Target target{{{UNRULY_WORKER}}};
  int polls = 0;
  WorkerRunner runner(target, {.should_stop = [&] { return ++polls == 12; }});
  const Problem hanging = Acting("hang");
  EXPECT_THROW(runner.Execute({}, std::vector{Task{&hanging, {0}}}), Interrupted);
  const Problem next = Acting("");
  EXPECT_TRUE(runner.Execute({}, std::vector{Task{&next, {0}}})[0].ok());
}

TEST(Worker, NoneOutlivesAKilledDriver) {
  for (const Command& command :
       {Command{{UNRULY_WORKER}}, Command::Shell("cat | " UNRULY_WORKER "; true")}) {
    std::array<int, 2> witness{};
    ASSERT_EQ(pipe(witness.data()), 0);
    const pid_t driver = fork();
    if (driver == 0) {
      dup2(witness[1], 100);
      Among("hang_saying_so", {command});
      _exit(0);
    }
    close(witness[1]);
    char byte = 0;
    EXPECT_EQ(read(witness[0], &byte, 1), 1);
    kill(driver, SIGKILL);
    waitpid(driver, nullptr, 0);
    // The pipe ends once every process that inherited it has gone.
    pollfd end{witness[0], POLLIN, 0};
    EXPECT_EQ(poll(&end, 1, 60'000), 1);
    close(witness[0]);
  }
}

TEST(Budget, FollowsTheMedianCostAndNotOneSlowRun) {
  CostMeter meter;
  meter.AddStart(20);
  EXPECT_TRUE(meter.budget().IsTight());
  for (const double seconds : {0.001, 30.0, 0.002}) meter.AddCase(seconds);
  EXPECT_EQ(meter.budget().Runs(4, 4, 32), 32);
  EXPECT_FALSE(meter.budget().IsTight() || meter.budget().AffordsRestarts());
  for (int i = 0; i < 40; ++i) meter.AddCase(0.5);
  EXPECT_EQ(meter.budget().Runs(4, 4, 32), 8);
  EXPECT_EQ(meter.budget().Runs(1, 4, 32), 4);
  EXPECT_TRUE(meter.budget().IsTight());
}

TEST(GuardedTensor, StridesLeaveTheGapsAndAWriteThereIsSeen) {
  EXPECT_THAT(Strides({2, 3, 4, 5}, Order::kChannelsFirst, 1, 2), ElementsAre(112, 28, 7, 1));
  EXPECT_THAT(Strides({2, 3, 4, 5}, Order::kChannelsLast, 1, 2), ElementsAre(112, 1, 28, 4));
  const Tensor tensor = Tensor::From(DType::kQint8, {1, 2, 2}, std::vector{1.0, 2.0, 3.0, 4.0});
  GuardedTensor output = GuardedTensor::Output("output", tensor.type, tensor.shape,
                                               Strides(tensor.shape, Order::kChannelsLast, 1), {});
  output.Write(tensor);
  EXPECT_THAT(std::span(reinterpret_cast<const uint8_t*>(output.data()), output.size()),
              ElementsAre(1, 3, kPoisonCode, 2, 4));
  EXPECT_TRUE(output.CheckIntact() && output.Read() == tensor);
  output.data()[2] = std::byte{0};
  EXPECT_EQ(output.CheckIntact().error().reason, "wrote into the gaps of the output");
}

TEST(GuardedBuffer, DocumentedSlackMayBeReadButNotWritten) {
  const GuardedBuffer buffer("input", 3, DType::kQint8, {.slack = 16});
  EXPECT_EQ(buffer.data()[18], std::byte{kPoisonCode});
  std::array<char, 64> place{};
  EXPECT_EQ(DescribeGuardHit(buffer.data() + 18, place.data(), place.size()), 0);
  DescribeGuardHit(buffer.data() + 19, place.data(), place.size());
  EXPECT_STREQ(place.data(), "16 bytes past the input");
  buffer.data()[4] = std::byte{0};
  EXPECT_EQ(buffer.FindDamage(), "wrote 2 bytes past the input");
}

TEST(Selection, OptionsFilterVariantsAndSettingsJoinThem) {
  const Description description{.name = "lib",
                                .variants = {{"isa=a,threads=1"}, {"isa=b,threads=1"}},
                                .settings = {"device"}};
  EXPECT_EQ(SelectVariants(description, Options("threads=1")).size(), 2);
  EXPECT_EQ(SelectVariants(description, Options("isa=c")).size(), 0);
  EXPECT_THAT(SelectVariants(description, Options("device=2,isa=b")),
              ElementsAre(testing::Field(&Variant::options, "isa=b,threads=1,device=2")));
  EXPECT_THAT([&] { SelectVariants(description, Options("iza=a")); },
              ThrowsMessage<InputError>(HasSubstr("it has: device, isa, threads")));
  EXPECT_THROW(Options("isa"), InputError);
}

}  // namespace
}  // namespace convfuzz
