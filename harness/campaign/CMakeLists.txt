convfuzz_library(
  campaign
  SOURCES backlog.cc campaign.cc config.cc corpus.cc docket.cc explorer.cc finding_json.cc fuzz.cc
          layer_search.cc patrol.cc rare_paths.cc recheck.cc recheck_finding.cc recheck_issue.cc recheck_support.cc rerun.cc
          results.cc results_file.cc scoreboard.cc steering.cc tally.cc
  LINKS convfuzz_triage Threads::Threads)
convfuzz_test(
  campaign
  SOURCES backlog_test.cc campaign_test.cc rare_paths_test.cc tally_test.cc
  LINKS convfuzz_campaign convfuzz_testing)
