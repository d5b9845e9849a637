#include "harness/campaign/backlog.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

Backlog::Item WrongOn(int64_t width) {
  Case c = ParseCase(R"({"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1})");
  c.inputs[0][2] = width;
  return {0, {.spelled = c, .signature = {Verdict::kWrongValues}}};
}

TEST(Backlog, ASketchOfTheSmallestFailureStandsForItsSignatureWhileThatWaits) {
  const std::vector<Target> targets(1);
  Backlog backlog;
  for (const int64_t width : {9, 3, 5}) backlog.Push(WrongOn(width));
  const Backlog::Item smallest = backlog.StartSketch().value();
  EXPECT_EQ(smallest.failure.spelled, WrongOn(3).failure.spelled);
  EXPECT_FALSE(backlog.StartSketch());
  backlog.KeepSketch(smallest, {.reproducer = {.command = "run"}});
  EXPECT_EQ(backlog.AsFindings(targets).at(0).reproducer.command, "run");
  EXPECT_EQ(backlog.AsFindings(targets).at(0).others.size(), 2);

  backlog.Finish(backlog.Start().value());
  EXPECT_EQ(backlog.AsFindings(targets).at(0).reproducer.command, "");
  EXPECT_EQ(backlog.StartSketch().value().failure.spelled, WrongOn(5).failure.spelled);
}

TEST(Backlog, EachInvalidArgumentWaitsApartAndBehindValidCases) {
  const auto invalid = [](int64_t width, const Invalid& argument) {
    Backlog::Item item = WrongOn(width);
    item.failure.spelled.invalid = argument;
    return item;
  };
  Backlog backlog;
  for (int64_t width = 1; width < 20; ++width) backlog.Push(invalid(width, {.groups = 0}));
  EXPECT_TRUE(backlog.Push(invalid(30, {.out_channels = -1})));
  EXPECT_TRUE(backlog.Push(WrongOn(40)));
  std::set<std::string> ids;
  for (const Finding& each : backlog.AsFindings(std::vector<Target>(1))) ids.insert(each.id);
  EXPECT_EQ(ids.size(), 3);
  EXPECT_EQ(backlog.Start().value().failure.spelled, WrongOn(40).failure.spelled);
}

}  // namespace
}  // namespace convfuzz
