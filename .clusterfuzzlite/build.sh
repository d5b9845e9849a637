#!/bin/bash
# Builds the libFuzzer targets under OSS-Fuzz's contract: it reads CC, CXX, CFLAGS, CXXFLAGS,
# LIB_FUZZING_ENGINE, SRC and WORK, and leaves in OUT all that the targets need.
set -euo pipefail
cd "$SRC/convfuzz"

# The packaged libraries are built on libstdc++, so they rule out MemorySanitizer. The run path is
# an RPATH, which serves the libraries' own libraries too.
# shellcheck disable=SC2016
cmake -S . -B "$WORK/build" -G Ninja --log-level=NOTICE -DCMAKE_BUILD_TYPE=None -DCONVFUZZ_TESTS=OFF \
  -DCONVFUZZ_LIBFUZZER=ON -DCONVFUZZ_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" -DCONVFUZZ_BIN_DIR="$OUT" \
  -DCMAKE_CXX_FLAGS="$CXXFLAGS -stdlib=libstdc++ -DNDEBUG" -DCMAKE_DISABLE_FIND_PACKAGE_Vulkan=ON \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
  -DCMAKE_BUILD_RPATH='$ORIGIN/lib' -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags
cmake --build "$WORK/build" --parallel "$(nproc)" --target parser_targets convfuzz-fuzz-{xnnpack,onednn}

mkdir -p "$OUT/lib"
ldd "$OUT"/convfuzz-fuzz-{xnnpack,onednn} "$OUT"/convfuzz-parse-{onnx,config} | awk '$3 ~ /^\// { print $3 }' |
  sort -u | grep -Ev "^$OUT/|/lib(c|m|dl|rt|pthread|resolv)\.so" | xargs -r cp -t "$OUT/lib" || true

# Without these, a target would stop at its library's first shallow bug.
for backend in xnnpack onednn; do
  target=$OUT/convfuzz-fuzz-$backend
  python3 .clusterfuzzlite/known_issues.py corpus/known-issues.toml "$target" $backend >"$target.known.toml"
done

seed() { (cd "$2" && cmake -E tar cf "$OUT/$1_seed_corpus.zip" --format=zip -- *); }
seed convfuzz-parse-case corpus/founding
for seeds in fuzzers/parsers/seeds/*; do seed "convfuzz-parse-${seeds##*/}" "$seeds"; done
