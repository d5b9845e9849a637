// The cases that reached new features, kept in a folder from one search to the next.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "harness/generate/search.h"

namespace convfuzz {

// Thread-safe. Several searches may share one folder.
class Corpus {
 public:
  // Reads the case files in `folder`, making it if need be.
  explicit Corpus(std::filesystem::path folder);

  // What is wrong with each file that was left out.
  const std::vector<std::string>& errors() const { return errors_; }

  // The cases that were there at the start, and that name this backend or none.
  std::vector<const Candidate*> EntriesFor(const std::string& backend) const;

  // Saves a case that executed there, unless the folder already covers its features.
  void Offer(const Candidate& candidate, FoundOn where);

 private:
  std::filesystem::path folder_;
  std::vector<Candidate> entries_;
  std::vector<std::string> errors_;
  std::mutex mutex_;
  std::map<std::string, FeatureSet> features_;  // By backend.
};

struct Pruned {
  int64_t kept = 0;
  int64_t removed = 0;
  std::vector<std::string> errors;  // Of the files that are no cases.
};

// Keeps, of the files that a Corpus saved, few and cheap ones that cover all their features. Never
// removes any other file.
Pruned PruneCorpus(const std::filesystem::path& folder);

}  // namespace convfuzz
