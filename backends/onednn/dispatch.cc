#include "backends/onednn/dispatch.h"

#include <fmt/format.h>

// From oneDNN's own OpenMP runtime. The compiler's header would belong to another.
extern "C" void omp_set_num_threads(int count);

namespace convfuzz::onednn {
namespace {

Answer<void> Configure(const Settings& settings) {
  omp_set_num_threads(settings.threads);
  return CapIsa(settings.isa);
}

bool IsChosen(const Settings& settings, Pass pass, const dnnl::primitive_desc& desc,
              int occurrence) {
  return !settings.Chooses(pass) ||
         (settings.implementation == desc.impl_info_str() && settings.occurrence == occurrence);
}

// Adds the next stage's descriptor, unless oneDNN does not offer the one that the settings name.
bool ChooseNext(const Plan& plan, const Call& call, Descs& descs) {
  std::optional<dnnl::primitive_desc> chosen;
  VisitImplementations(plan, call, descs, [&](const auto& desc, int occurrence) {
    if (IsChosen(plan.settings, call.stages[descs.size()].pass, desc, occurrence)) chosen = desc;
    return !chosen;
  });
  if (chosen) descs.push_back(*chosen);
  return chosen.has_value();
}

}  // namespace

Answer<Dispatched> Dispatch(const Plan& plan, Progress& progress) {
  if (const Answer<void> ready = Configure(plan.settings); !ready) {
    return std::unexpected(ready.error());
  }
  Dispatched dispatched;
  try {
    for (const Call& call : plan.calls) {
      for (Descs& descs = dispatched[call.primitive]; descs.size() < call.stages.size();) {
        progress.Enter(PathOf("dispatch", false, call.stages[descs.size()].pass));
        if (ChooseNext(plan, call, descs)) continue;
        progress.Enter({});
        return Refuse(Status::kDeclined, "oneDNN does not offer that implementation");
      }
    }
  } catch (const dnnl::error& error) {
    const bool clean = error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments;
    if (clean) progress.Enter({});
    return RefuseFor(error, clean ? Status::kDeclined : Status::kFailed);
  }
  progress.Enter(PathOfCall(plan, plan.calls[0], dispatched[0]));
  return dispatched;
}

std::vector<std::string> ImplementationNames(const Dispatched& dispatched) {
  std::vector<std::string> names;
  for (const auto& [primitive, descs] : dispatched) {
    for (const dnnl::primitive_desc& desc : descs) names.emplace_back(desc.impl_info_str());
  }
  return names;
}

Path PathOfCall(const Plan& plan, const Call& call, const Descs& descs) {
  Path path = PathOf(descs[0].impl_info_str(), plan.transposed);
  for (size_t i = 1; i < descs.size(); ++i) {
    const Stage& stage = call.stages[i];
    if (stage.Convolves())
      path.name += " " + PathOf(descs[i].impl_info_str(), plan.transposed, stage.pass).name;
  }
  return path;
}

std::vector<std::string> OtherImplementations(const Plan& plan) {
  std::vector<std::string> others;
  if (!Configure(plan.settings)) return others;
  const Call& call = plan.calls[0];
  Descs descs;
  try {
    for (const Stage& stage : call.stages) {
      bool passed_chosen = false;
      VisitImplementations(plan, call, descs, [&](const auto& desc, int occurrence) {
        if (!passed_chosen && IsChosen(plan.settings, stage.pass, desc, occurrence)) {
          passed_chosen = true;
        } else {
          others.push_back(ImplementationSetting(stage.pass, desc.impl_info_str(), occurrence));
        }
        return stage.Convolves();
      });
      if (&stage == &call.stages.back() || !ChooseNext(plan, call, descs)) break;
    }
  } catch (const dnnl::error&) {
    return others;  // Preparing the same plan reports why.
  }
  return others;
}

std::unexpected<Refusal> RefuseFor(const dnnl::error& error, Status status) {
  const bool unimplemented = error.status == dnnl_unimplemented;
  const bool invalid = error.status == dnnl_invalid_arguments;
  // The second sentence of version 3's messages only advises a verbose run.
  const std::string_view message = error.what();
  return Refuse(status, fmt::format("{} ({})", message.substr(0, message.find('.')),
                                    unimplemented ? "unimplemented"
                                    : invalid     ? "invalid arguments"
                                                  : fmt::format("status {}", int{error.status})));
}

}  // namespace convfuzz::onednn
