convfuzz_library(
  wire
  SOURCES crash_report.cc frame.cc replies.cc requests.cc serve.cc spellings.cc
  LINKS convfuzz_worker)
convfuzz_test(wire SOURCES wire_test.cc LINKS convfuzz_wire convfuzz_generate convfuzz_oracles)
