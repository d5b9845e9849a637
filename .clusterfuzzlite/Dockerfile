# For ClusterFuzzLite, and for OSS-Fuzz with a `git clone` in place of the first COPY.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends ninja-build libstdc++-13-dev \
    libeigen3-dev libfmt-dev libkainjow-mustache-dev libpcg-cpp-dev libtomlplusplus-dev \
    nlohmann-json3-dev libonnx-dev libprotobuf-dev protobuf-compiler \
    libxnnpack-dev libpthreadpool-dev libdnnl-dev
COPY . $SRC/convfuzz
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/convfuzz
