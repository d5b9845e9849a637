#include "harness/worker/serve.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <deque>

#include "harness/worker/crash_report.h"
#include "harness/worker/in_process.h"
#include "harness/worker/replies.h"
#include "harness/worker/requests.h"

namespace convfuzz {
namespace {

class Server {
 public:
  Server(Backend& backend, int output) : backend_(backend), output_(output) {}

  void Answer(Request request) {
    if (request.kind == "describe") {
      Send(DescribeReply(backend_.Describe(Options(request.options))));
    } else if (request.kind == "prepare") {
      Prepare(std::move(request));
    } else if (request.kind == "run") {
      Session& session = sessions_.at(request.index);
      session.Run(request.inputs);
      Send(RunReply(session.execution()));
    } else if (request.kind == "export") {
      Send(ExportReply(
          backend_.Export(request.problems[0], Options(request.options), request.expected)));
    } else {
      Send({"{}"});
    }
  }

 private:
  void Prepare(Request request) {
    sessions_.clear();
    problems_ = std::move(request.problems);
    const Options variant(request.options);
    std::vector<const Execution*> executions;
    for (const Problem& problem : problems_) {
      sessions_.emplace_back(backend_, problem, variant, request.list_alternatives,
                             [this](const Path& path) { Send(PathNote(path)); });
      executions.push_back(&sessions_.back().execution());
    }
    Send(PrepareReply(executions));
  }

  void Send(const Frame& frame) {
    stream_.clear();
    frame.AppendTo(stream_);
    for (std::string_view rest = stream_; !rest.empty();) {
      const ssize_t written = write(output_, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) _exit(1);  // The driver has gone.
      if (written > 0) rest.remove_prefix(written);
    }
  }

  Backend& backend_;
  int output_;
  std::string stream_;
  std::vector<Problem> problems_;
  std::deque<Session> sessions_;
};

}  // namespace

int Serve(const std::function<std::unique_ptr<Backend>()>& make_backend) {
  const int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  ReportCrashes(output);
  try {
    const std::unique_ptr<Backend> backend = make_backend();
    Server server(*backend, output);
    std::string stream;
    std::vector<char> piece(size_t{1} << 20);
    for (;;) {
      const ssize_t count = read(STDIN_FILENO, piece.data(), piece.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return 0;
      stream.append(piece.data(), count);
      std::string_view rest = stream;
      while (const auto frame = PeekFrame(rest)) {
        server.Answer(ReadRequest(*frame));
        rest.remove_prefix(frame->size());
      }
      stream.erase(0, stream.size() - rest.size());
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}

}  // namespace convfuzz
