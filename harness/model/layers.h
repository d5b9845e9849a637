// Runs a model's layers on every backend, on their own tensors and on exact data, and triages what
// fails.
#pragma once

#include <filesystem>

#include "harness/campaign/campaign.h"

namespace convfuzz {

// `folder` has their cases. One that is malformed, which is to say beyond what a case can hold, is
// marked as unchecked. Returns the shapes of the others.
std::vector<NamedCase> SurveyLayers(const std::filesystem::path& folder, ModelResults& model);

// Rows come in the model's order, whatever the jobs do.
void CheckLayers(Campaign& campaign, const std::filesystem::path& folder, const ModelResults& model,
                 int jobs);

// What surrounds a layer in its model can decide its kernel. Where the whole model has taken others
// than the layers did alone, this runs them again under their alternative settings.
void CheckOnOtherKernels(Campaign& campaign, const std::filesystem::path& folder, int jobs);

}  // namespace convfuzz
