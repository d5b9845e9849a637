convfuzz_library(
  campaign
  SOURCES backlog.cc campaign.cc config.cc corpus.cc explorer.cc finding_json.cc fuzz.cc recheck.cc
          recheck_finding.cc recheck_issue.cc recheck_support.cc rerun.cc results.cc results_file.cc
          steering.cc tally.cc
  LINKS convfuzz_triage Threads::Threads)
