convfuzz_library(
  campaign
  SOURCES backlog.cc campaign.cc config.cc corpus.cc explorer.cc finding_json.cc fuzz.cc recheck.cc results.cc
          results_file.cc steering.cc
  LINKS convfuzz_triage Threads::Threads)
