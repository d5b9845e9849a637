#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <ctime>

#include "backends/onednn/onednn_backend.h"
#include "fuzzers/bench/measures.h"
#include "harness/system/error.h"
#include "harness/wire/serve.h"

namespace convfuzz {
namespace {

// A shared mapping keeps the count of a worker that crashes.
std::atomic<int64_t>* adapter_nanoseconds = nullptr;

// Counts the process's CPU time from its making to its end, with this sign.
class Charge {
 public:
  explicit Charge(int sign = 1) : sign_(sign) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { *adapter_nanoseconds += sign_ * (Now() - start_); }

 private:
  static int64_t Now() {
    timespec now{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }

  int sign_;
  int64_t start_ = Now();
};

// The notes that an adapter sends while it works are transport.
class UnchargedProgress : public Progress {
 public:
  explicit UnchargedProgress(Progress& inner) : inner_(inner) {}
  void Enter(const Path& path) override {
    const Charge refund(-1);
    inner_.Enter(path);
  }

 private:
  Progress& inner_;
};

struct TimedOperator : Operator {
  explicit TimedOperator(Progress& outer) : progress(outer) {}
  ~TimedOperator() override {
    const Charge charge;
    inner.reset();
  }
  Answer<std::vector<Tensor>> Run(size_t input) override {
    const Charge charge;
    return inner->Run(input);
  }

  UnchargedProgress progress;
  std::unique_ptr<Operator> inner;
};

class TimedBackend : public Backend {
 public:
  Description Describe(const Options& options) override { return inner_->Describe(options); }

  Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                           Progress& progress) override {
    auto timed = std::make_unique<TimedOperator>(progress);
    const Charge charge;
    Answer<Prepared> prepared = inner_->Prepare(problem, variant, timed->progress);
    if (!prepared) return prepared;
    timed->inner = std::move(prepared->op);
    return Prepared{std::move(timed), std::move(prepared->numerics)};
  }

  std::vector<std::string> Alternatives(const Problem& problem, const Options& variant) override {
    const Charge charge;
    return inner_->Alternatives(problem, variant);
  }

 private:
  std::unique_ptr<Backend> inner_ = MakeOneDnnBackend();
};

}  // namespace

int ServeTimedOneDnn(const std::string& counter_file) {
  void* mapping = mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED,
                       open(counter_file.c_str(), O_RDWR | O_CLOEXEC), 0);
  if (mapping == MAP_FAILED) throw HarnessError("cannot map " + counter_file);
  adapter_nanoseconds = static_cast<std::atomic<int64_t>*>(mapping);
  return Serve([] { return std::make_unique<TimedBackend>(); });
}

}  // namespace convfuzz
