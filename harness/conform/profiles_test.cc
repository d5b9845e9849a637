#include "harness/conform/profiles.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

NamedCase CaseWith(const std::string& keys) {
  const Case c =
      ParseCase(R"({"inputs": [[1, 2, 5, 5]], "out_channels": 2, "kernel": 3)" + keys + "}");
  return {keys, c, ProfileOf(TraitsOf(c))};
}

TEST(Profiles, ACaseBelongsToItsTypeAndItsRarestCapability) {
  for (const auto& [keys, profile] : std::vector<std::pair<std::string, std::string>>{
           {R"(, "groups": 2, "dilation": 2, "padding": 1)", "f32/2d"},
           {R"(, "padding": "same", "dtype": "qint8")", "qint8/padding"},
           {R"(, "padding": "same", "then": ["relu"])", "f32/activation"},
           {R"(, "then": ["relu", "relu6"], "op": "conv_transpose")", "f32/fusions"},
           {R"(, "dtype": "f16", "gradients": ["input"], "then": ["relu"])", "f16/gradients"},
           {R"(, "dtype": "quint8", "weight_dtype": "quint8")", "quint8_quint8/2d"},
           {R"(, "dtype": "qint8", "weight_dtype": "quint8")", "qint8/mixed_types"}}) {
    EXPECT_EQ(CaseWith(keys).profile, profile) << keys;
  }
}

TEST(Profiles, AVariantClaimsThoseOfWhichItsHintsAndFeaturesAllowAnyCase) {
  const std::vector cases = {CaseWith(R"(, "gradients": ["input"])"), CaseWith(""),
                             CaseWith(R"(, "groups": 2)"), CaseWith(R"(, "dtype": "f16")")};
  const Description backend{
      .variants = {{.options = "a", .avoid = {{"grouped"}}},
                   {.options = "b", .avoid = {{"dtype=f16"}}, .features = AllFeatures()}}};
  using testing::ElementsAre;
  using testing::FieldsAre;
  EXPECT_THAT(ClaimsOf(backend, cases),
              ElementsAre(FieldsAre("f32/2d", ElementsAre("a", "b"), 0, 0, 0),
                          FieldsAre("f32/gradients", ElementsAre("b"), 0, 0, 0),
                          FieldsAre("f16/2d", ElementsAre("a"), 0, 0, 0)));
}

}  // namespace
}  // namespace convfuzz
