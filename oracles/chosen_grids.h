// Whether the scales that a framework chose can hold a problem's values. The oracle rounds where it
// is told to, so a grid that loses every value would make any answer of zeros right.
#pragma once

#include <string>

#include "harness/worker/execution.h"
#include "oracles/enclosure.h"

namespace convfuzz {

class GridCheck {
 public:
  // `own` is the scale that the case itself gives such a tensor, which is never too coarse or fine.
  GridCheck(std::string name, const Quantization& own);

  // Values before the required ones, which a quantizer may have calibrated the grid on.
  void Observe(const Enclosure& values);
  // The same for those that it must hold.
  void Require(const Enclosure& values);
  // Terms up to this size go into the required values, and may cancel there.
  void MayCancel(double largest);
  // A clamp makes values of this size out of zeros, on a grid that it may take from those.
  void MayLift(double amount);

  // Why no calibration could give `grid`, or nothing.
  std::string FaultOf(const std::optional<Grid>& grid) const;
  // The same, for a grid on which values may saturate by design, as before a fused ReLU.
  std::string CoarsenessOf(const std::optional<Grid>& grid) const;

 private:
  std::string name_;
  double own_ = 0;
  double largest_ = 0;
  double unseen_ = 0;  // How much of a required value a calibration may not have seen.
  // The least of any tensor's largest, since calibration may have seen only one of them.
  double needed_ = HUGE_VAL;
};

}  // namespace convfuzz
