// Where a libFuzzer input runs. The mutator writes a backend and a variant into each case's
// `found_on`, so the file that libFuzzer saves names them even if the process dies.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fuzzers/libfuzzer/linked_backends.h"
#include "harness/case/traits.h"
#include "harness/tensor/random.h"

namespace convfuzz {

class Places {
 public:
  struct Host {
    std::unique_ptr<Backend> backend;
    Description description;  // With the selected variants.
    // Variants with different values of Variant::process cannot share this process, so the first
    // one to be used rules out the others.
    std::optional<std::string> process;

    bool Admit(const Variant& variant);
  };
  struct Place {
    Host* host;
    Variant variant;

    FoundOn AsFoundOn() const;
  };

  // `selection` is a list of NAME[:OPTIONS] with spaces between; if it is empty, every linked
  // backend that can run here is taken. Throws InputError or HarnessError.
  Places(std::span<const LinkedBackend> linked, const std::string& selection);

  // The place that `found_on` names if this process can reach it, and otherwise all that it can.
  std::vector<Place> For(const std::optional<FoundOn>& found_on);

  // A place that is expected to run a case with these traits, most often `parent`.
  std::optional<Place> Choose(const TraitSet& traits, const std::optional<FoundOn>& parent,
                              Random& random);
  Place Any(Random& random);

 private:
  struct Listed {
    Place place;
    std::vector<TraitPattern> avoid;
  };

  void Add(const LinkedBackend& linked, const Options& options);

  bool selected_by_user_;
  std::deque<Host> hosts_;
  std::vector<Listed> listed_;
};

}  // namespace convfuzz
