"""Makes workers as copies of this process, for `harness/process/fork_server.h`."""

from __future__ import annotations

import fcntl
import functools
import os
import signal
import traceback
from typing import Callable, NoReturn

from convfuzz.frames import Channel, Json

_MODES = (os.O_RDONLY, os.O_WRONLY, os.O_WRONLY, os.O_RDONLY)


def serve_forks(
    channel: Channel,
    work: Callable[[Channel], None],
    warm_up: Callable[[str], None] = lambda variant: None,
) -> None:
    """Answers each request with a new process that calls `work` on the request's streams."""
    while frame := channel.receive():
        if frame[0].get("request") == "warm_up":
            try:
                warm_up(frame[0]["variant"])
            except Exception:
                traceback.print_exc()  # A worker will meet it too, and blame a case.
            channel.send({})
            continue
        streams = frame[0]["streams"]
        if not _can_fork(streams):
            channel.send({})
            continue
        fds = [os.open(stream["path"], mode) for stream, mode in zip(streams, _MODES)]
        channel.send({"pid": _fork_orphan(functools.partial(_become_worker, channel, fds, work))})
        for fd in fds:
            os.close(fd)


def _can_fork(streams: list[Json]) -> bool:
    # A copy would lack any thread that the import has started.
    if len(os.listdir("/proc/self/task")) > 1:
        return False
    return all(
        os.path.exists(s["path"]) and os.stat(s["path"]).st_ino == s["inode"] for s in streams
    )


def _fork_orphan(body: Callable[[], NoReturn]) -> int:
    """Returns the id of a process that runs `body` in a group of its own."""
    reader, writer = os.pipe()
    if (parent := os.fork()) == 0:
        if (orphan := os.fork()) == 0:
            os.close(reader)
            os.close(writer)
            body()
        os.setpgid(orphan, orphan)
        os.write(writer, str(orphan).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(parent, 0)
    with open(reader) as answer:
        return int(answer.read())


def _become_worker(server: Channel, fds: list[int], work: Callable[[Channel], None]) -> NoReturn:
    # The exit handlers are the server's: they would remove its temporary files.
    try:
        server.close()
        *standard, lifeline = fds
        for number, fd in enumerate(standard):
            os.dup2(fd, number)
            os.close(fd)
        # The kernel kills the group when the driver's end closes, even in a kernel that hangs.
        os.setpgid(0, 0)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        work(Channel.take_standard_streams())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
