// Compiled once per backend, with CONVFUZZ_FACTORY naming the function that makes it.
#include "fuzzers/worker/worker_main.h"

namespace convfuzz {
std::unique_ptr<Backend> CONVFUZZ_FACTORY();
}  // namespace convfuzz

int main(int argc, char** argv) {
  return convfuzz::WorkerMain(argc, argv, convfuzz::CONVFUZZ_FACTORY);
}
