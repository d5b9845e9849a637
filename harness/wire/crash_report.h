// A dying worker's last words: the place of a guard-page hit, and a stack where there is one.
#pragma once

namespace convfuzz {

// On a fatal signal, writes them to stderr and lets the signal go on to the handler that it had,
// such as a sanitizer's. If `protocol_fd` is not -1, a guard-page hit is also sent there as a note.
void ReportCrashes(int protocol_fd);

// Only the place of a guard-page hit, for a program in which a sanitizer prints the stack.
void ReportGuardHits();

}  // namespace convfuzz
