// The one place that knows which XNNPACK's header this is. Debian 12's, of February 2022, is the
// older. The newer is any since 2024, among which only signatures differ, and those are read from
// the header.
#pragma once

// Keeps one of two expressions, so that the other may name what this header lacks.
#if CONVFUZZ_XNNPACK_IS_NEWER
#define CONVFUZZ_XNN_BY_RELEASE(older, newer) newer
#else
#define CONVFUZZ_XNN_BY_RELEASE(older, newer) older
#endif

namespace convfuzz::xnnpack {

inline constexpr bool kIsNewer = CONVFUZZ_XNN_BY_RELEASE(false, true);

// It takes new shapes in a call of their own, before it is set up.
inline constexpr bool kReshapes = kIsNewer;
// A runtime can name the operators that it made of its nodes.
inline constexpr bool kProfiles = kIsNewer;
inline constexpr bool kHasPerChannelDeconvolution = kIsNewer;
inline constexpr bool kHasElementwiseInEveryType = kIsNewer;
// A node with f32 input takes f16 weights.
inline constexpr bool kWidensWeights = kIsNewer;

}  // namespace convfuzz::xnnpack
