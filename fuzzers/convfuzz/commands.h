// The subcommands, one file each. They return the exit code, or throw InputError or HarnessError.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace convfuzz {

inline constexpr int kExitClean = 0;
inline constexpr int kExitNewFailure = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitHarness = 3;

// Which backends, and how to start them.
struct Selection {
  std::vector<std::string> backends;
  std::vector<std::string> workers;
  std::vector<std::string> functions;
  std::vector<std::string> function_options;  // KEY=VALUE, for each of them.
  std::string python;
  // From the config: workers that `--backend` can name, and the backends to take if none is given.
  std::map<std::string, std::string> named;
  std::vector<std::string> usual;

  bool empty() const { return backends.empty() && workers.empty() && functions.empty(); }
};

// What every command that runs cases takes.
struct RunFlags {
  Selection selection;
  std::vector<std::string> known;
  std::string out;
  std::optional<double> timeout;
  std::optional<int64_t> memory_mib;
  std::optional<int> jobs;
  std::string config;
  bool no_config = false;
};

// Fills in, from the user's config, what the command line leaves open.
void Configure(RunFlags& flags);

struct FuzzFlags {
  RunFlags run;
  std::optional<double> seconds;
  std::optional<int64_t> cases;
  std::optional<uint64_t> seed;
  std::string shard = "1/1";
  std::vector<std::string> only;
  std::vector<std::string> skip;
  std::string corpus;
  std::vector<std::string> replay;
  bool keeps_every_backend = false;  // Replayed findings stay open if their backend is left out.
  bool unguided = false;
  std::vector<std::string> without;
  bool no_triage = false;
  bool no_survey = false;
  std::optional<int64_t> max_findings;
  std::vector<std::string> until;
};

struct ConformFlags {
  RunFlags run;
  std::vector<std::string> paths;
  std::string level = "full";
  int suite = 0;
  std::vector<std::string> profiles;
  std::string supported;
  std::string shard = "1/1";
  bool no_triage = false;
};

struct ReproFlags {
  RunFlags run;
  std::vector<std::string> paths;
  bool debug = false;
};

struct CheckFlags {
  RunFlags run;
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> dims;
};

struct ImportFlags {
  std::string file;
  std::string out;
  std::optional<int64_t> batch;
  std::vector<std::string> dims;
  std::string op;
  bool bare = false;
};

struct AcceptFlags {
  std::string run;
  std::string known;
  std::vector<std::string> ids;
  bool pin_versions = false;
};

int RunAccept(const AcceptFlags& flags);
int RunBackends(const Selection& selection);
int RunCheckAdapters(const RunFlags& flags);
int RunCheckModel(const CheckFlags& flags);
int RunCompare(const std::string& old_run, const std::string& new_run);
int RunConform(const ConformFlags& flags);
int RunFuzz(const FuzzFlags& flags);
int RunImport(const ImportFlags& flags);
int RunMinimize(const RunFlags& flags, const std::string& path);
int RunNightly(const std::vector<std::string>& words, FuzzFlags flags);
int RunPrune(const std::string& folder);
int RunReference(const std::string& path);
int RunReport(const std::vector<std::string>& runs, const std::string& out);
int RunRepro(const ReproFlags& flags);
int RunTraits(const std::string& path);

}  // namespace convfuzz
