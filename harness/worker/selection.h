// Turns the options that a user gave into the variants that they mean.
#pragma once

#include <string_view>
#include <vector>

#include "harness/case/traits.h"
#include "harness/worker/backend.h"

namespace convfuzz {

// The variants that match every option, each with the backend's settings among them added. Throws
// InputError for a key that the backend does not have. A value that it lacks gives no variants.
std::vector<Variant> SelectVariants(const Description& description, const Options& options);

// `variant` with more options, which replace any of the same key.
Variant WithOptions(Variant variant, std::string_view options);

// The variant's `avoid` hints, and the features that it lacks. Throws InputError for an unknown
// trait.
std::vector<TraitPattern> AvoidedBy(const Variant& variant);

int CountHolding(std::span<const TraitPattern> patterns, const TraitSet& traits);

}  // namespace convfuzz
