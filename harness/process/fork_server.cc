#include "harness/process/fork_server.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/format/json.h"
#include "harness/system/error.h"
#include "harness/wire/spellings.h"

namespace convfuzz {
namespace {

// The server opens each pipe by its path. The inode tells it whether it sees our /proc.
Frame ForkRequest(const std::array<int, 4>& pipes) {
  Json streams = Json::array();
  for (const int fd : pipes) {
    struct stat facts{};
    fstat(fd, &facts);
    streams.push_back(
        {{"path", fmt::format("/proc/{}/fd/{}", getpid(), fd)}, {"inode", facts.st_ino}});
  }
  return {Dump({{"request", "fork"}, {"streams", streams}})};
}

bool IsOurChild(pid_t pid) {
  siginfo_t info{};
  return pid > 0 && waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

ForkServer::ForkServer(const Command& command, Limits limits)
    : server_(std::make_unique<Process>(command, std::move(limits))) {
  // The server orphans each worker, so that this process adopts it and learns how it dies.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void ForkServer::WarmUp(const std::string& variant) {
  const std::lock_guard lock(mutex_);
  if (!server_ || !warm_.insert(variant).second) return;
  std::unique_ptr<Process> server = std::move(server_);
  server->Send({Dump({{"request", "warm_up"}, {"variant", variant}})});
  if (server->Await(kStartSeconds) == Process::Event::kFrame) server_ = std::move(server);
}

std::optional<pid_t> ForkServer::Fork(const std::array<int, 4>& pipes) {
  const std::lock_guard lock(mutex_);
  // Handed back only after a good reply.
  std::unique_ptr<Process> server = std::move(server_);
  if (!server) return std::nullopt;
  server->Send(ForkRequest(pipes));
  try {
    if (server->Await(kStartSeconds) != Process::Event::kFrame) return std::nullopt;
    const pid_t pid = Parsed<pid_t>(HeaderOf(server->frame())["pid"]);
    if (!IsOurChild(pid)) return std::nullopt;
    server_ = std::move(server);
    return pid;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace convfuzz
