#include "harness/conform/changes.h"

#include <gmock/gmock.h>

#include "harness/system/error.h"

namespace convfuzz {
namespace {

Results RunWith(const std::string& backend, const std::vector<Verdict>& verdicts) {
  Results results{.backends = {{backend}}};
  for (const Verdict verdict : verdicts)
    results.rows.push_back({std::to_string(results.rows.size()), backend, "", verdict});
  return results;
}

TEST(Changes, NameEachWayThatARowCanChange) {
  using enum Verdict;
  using enum ChangeKind;
  const Results before =
      RunWith("old", {kPass, kPass, kPass, kCrash, kCrash, kUnsupported, kCrash, kPass, kPass});
  const Results after = RunWith(
      "new", {kMemory, kUnsupported, kFallback, kPass, kUnsupported, kPass, kMemory, kPass});
  std::vector<std::pair<ChangeKind, std::string>> found;
  for (const Change& change : FindChanges(before, after)) {
    for (const Row* row : change.rows) found.emplace_back(change.kind, row->name);
  }
  EXPECT_EQ(found, (decltype(found){{kNewlyFailing, "0"},
                                    {kNewlyUnsupported, "1"},
                                    {kNewlyFallingBack, "2"},
                                    {kFixed, "3"},
                                    {kNowDeclined, "4"},
                                    {kNewlySupported, "5"},
                                    {kNotRun, "8"}}));
}

TEST(Changes, AnAllowanceAndARejectionAreNoRegression) {
  using enum Verdict;
  const Results before = RunWith("lib", {kPass, kPass, kAllowed, kAllowed});
  const Results after = RunWith("lib", {kRejected, kAllowed, kPass, kFallback});
  std::vector<ChangeKind> kinds;
  for (const Change& change : FindChanges(before, after)) kinds.push_back(change.kind);
  EXPECT_THAT(kinds, testing::ElementsAre(ChangeKind::kNewlyFallingBack, ChangeKind::kNewlyAllowed,
                                          ChangeKind::kNewlyExact));
}

// Of the three cases of one profile, only the first few have rows.
Results RunOfAProfile(const std::vector<Verdict>& verdicts, bool is_claimed) {
  Results results = RunWith("lib", verdicts);
  results.complete = true;
  results.suite = "2 quick";
  for (const char* name : {"0", "1", "2"}) results.cases.push_back({name, {}, "f32/3d"});
  results.backends[0].variants = {""};
  results.backends[0].profiles = {{"f32/3d", std::vector<std::string>(is_claimed ? 1 : 0)}};
  return results;
}

TEST(Changes, ARowThatADescriptionLeavesOutCountsAsUnsupported) {
  using enum Verdict;
  const Results all = RunOfAProfile({kPass, kPass, kPass}, true);
  const Results fewer = RunOfAProfile({kPass}, true);
  const Results none = RunOfAProfile({}, false);
  const auto only_change = [](const Results& before, const Results& after) {
    const std::vector<Change> changes = FindChanges(before, after);
    EXPECT_EQ(changes.size(), 1);
    return std::tuple(changes.at(0).kind, changes.at(0).reason, changes.at(0).rows.size());
  };
  using testing::FieldsAre;
  EXPECT_THAT(only_change(all, none), FieldsAre(ChangeKind::kNewlyUnsupported,
                                                "lib: it does not claim the profile f32/3d", 3));
  EXPECT_THAT(only_change(all, fewer),
              FieldsAre(ChangeKind::kNewlyUnsupported, testing::HasSubstr("leaves out"), 2));
  EXPECT_THAT(only_change(none, all), FieldsAre(ChangeKind::kNewlySupported, testing::_, 3));
  EXPECT_THAT(only_change(none, RunOfAProfile({kCrash}, true)),
              FieldsAre(ChangeKind::kNewlyFailing, testing::_, 1));
  EXPECT_THAT(FindChanges(RunOfAProfile({kUnsupported}, true), none), testing::IsEmpty());

  Results interrupted = fewer;
  interrupted.complete = false;
  EXPECT_THAT(only_change(all, interrupted), FieldsAre(ChangeKind::kNotRun, testing::_, 2));
}

TEST(Changes, AFindingWithNoRowIsOne) {
  const Results before = RunWith("lib", {Verdict::kPass});
  Results after = before;
  after.findings = {{.id = "lib-1", .backend = "lib", .signature = {Verdict::kCrash}}};
  EXPECT_EQ(FindChanges(before, after).at(0).kind, ChangeKind::kNewlyFailing);
}

TEST(Changes, RunsWithNothingInCommonAreAnError) {
  Results other = RunWith("lib", {Verdict::kPass});
  other.rows[0].variant = "isa=sve";
  EXPECT_THROW(FindChanges(RunWith("lib", {Verdict::kPass}), other), InputError);
}

}  // namespace
}  // namespace convfuzz
