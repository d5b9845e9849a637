// `convfuzz check`
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/recheck.h"
#include "harness/model/layers.h"
#include "harness/model/whole.h"
#include "harness/system/files.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

// So that each can be replayed. The others' weights stay out of a folder that may be passed on.
void KeepInexactLayers(const Results& results, const fs::path& from, const fs::path& to) {
  for (size_t i = 0; i < results.model->layers.size(); ++i) {
    if (results.IsInexact(results.model->layers[i]))
      WriteFile(to / LayerFileName(i), ReadFile(from / LayerFileName(i), SIZE_MAX / 2));
  }
}

void ForgetLayers(const Results& earlier, const fs::path& folder) {
  std::error_code ignored;
  for (size_t i = 0; earlier.model && i < earlier.model->layers.size(); ++i) {
    if (earlier.IsInexact(earlier.model->layers[i])) remove(folder / LayerFileName(i), ignored);
  }
}

}  // namespace

int RunCheckModel(const CheckFlags& flags) {
  Run run("check", flags.run);
  const ScratchFolder scratch;
  std::error_code ignored;
  const bool is_cut = fs::is_directory(flags.model, ignored);
  const fs::path folder = is_cut ? fs::path(flags.model) : scratch.path();
  std::optional<Cutter> cutter;
  if (!is_cut) {
    cutter.emplace(ModelCommand(flags.run.selection),
                   ModelSource{flags.model, flags.inputs, flags.dims}, run.limits());
  }
  Selection selection = flags.run.selection;
  if (selection.usual.empty()) selection.usual = {"onnxruntime:provider=CPU,optimization=all"};
  const std::vector<Target> targets = OpenTargets(selection, run.limits());
  if (cutter) {
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "Running the model once\r");
    cutter->Cut(folder);
  }
  Results start{.model = LoadLayerList(folder)};
  start.cases = SurveyLayers(folder, *start.model);

  const fs::path out = flags.run.out.empty() ? NewFolderName("check") : flags.run.out;
  if (const auto earlier = run.Open(out)) ForgetLayers(*earlier, out / "layers");
  const Results results = run.Conduct(targets, start, {}, [&](Campaign& campaign) {
    TakeAsKnown(campaign, run.known());
    CheckLayers(campaign, folder, *start.model, run.jobs());
    if (cutter && !campaign.limits().should_stop()) RunWholeModel(campaign, *cutter);
    CheckOnOtherKernels(campaign, folder, run.jobs());
  });
  KeepInexactLayers(results, folder, out / "layers");
  fmt::print("{}", FormatSummary(results));
  return run.Conclude(results);
}

}  // namespace convfuzz
