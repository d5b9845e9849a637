#include "reports/title.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

std::string Title(std::string backend, Verdict kind, const std::vector<std::string>& trigger) {
  Finding finding{.backend = std::move(backend), .signature = {kind}};
  finding.trigger.condition = Condition::Parse(trigger);
  if (std::ranges::count(trigger, "transposed") > 0) finding.minimal.op = Op::kConvTranspose;
  return TitleOf(finding);
}

TEST(Title, IsASentenceInTheLibrarysWords) {
  EXPECT_EQ(Title("onednn3", Verdict::kWrongValues,
                  {"transposed", "bias", "grouped", "dtype=qint8", "then=channel_add"}),
            "oneDNN gives wrong values for a grouped qint8 deconvolution with a bias and a "
            "per-channel binary post-op");
  EXPECT_EQ(Title("mine", Verdict::kCrash, {"dtype=f16", "!bias", "out_channels>=17"}),
            "mine crashes on an f16 convolution with an output channel count of 17 or more, "
            "without a bias");
}

TEST(Title, HasWordsForEveryTraitAndSize) {
  std::vector<std::string> terms = TraitNames(~TraitSet());
  for (const std::string_view size : NamesOf(Quantity{}))
    terms.push_back(std::string(size) + ">=9");
  for (const std::string& term : terms) {
    // These are named as the case file does.
    if (term.starts_with("invalid=") || term.starts_with("padding=same_")) continue;
    const std::string title = Title("mine", Verdict::kHang, {term});
    EXPECT_EQ(title.find_first_of("_=>"), std::string::npos) << title;
    EXPECT_FALSE(title.ends_with("with " + term)) << title;
  }
}

}  // namespace
}  // namespace convfuzz
