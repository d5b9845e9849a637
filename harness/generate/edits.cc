#include "harness/generate/edits.h"

#include <algorithm>
#include <utility>

#include "harness/case/graph.h"
#include "harness/case/spelling.h"
#include "harness/case/validate.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

using Edits = std::vector<Edit>;
using Change = std::function<int64_t(int64_t)>;

constexpr size_t kEveryAxis = 3;

Change To(int64_t value) {
  return [value](int64_t) { return value; };
}
Change Plus(int64_t amount) {
  return [amount](int64_t value) { return value + amount; };
}
int64_t Half(int64_t value) { return value / 2; }

template <typename Visit>
void ForAxes(const Case& c, size_t axis, Visit visit) {
  for (size_t i = 0; i < c.rank(); ++i) {
    if (axis == kEveryAxis || axis == i) visit(i);
  }
}

void ChangeAxis(PerAxis& argument, const Case& c, size_t axis, const Change& change,
                int64_t least) {
  if (axis != kEveryAxis && c.rank() > 1) {
    if (axis >= c.rank() || std::max(least, change(argument[axis])) == argument[axis]) return;
    argument = Expanded(argument, c.rank());
  }
  for (size_t i = 0; i < argument.values.size(); ++i) {
    if (axis == kEveryAxis || axis == i) argument.values[i] = std::max(least, change(argument[i]));
  }
}

// The edit, with the inputs resized so that the outputs, and any unread tail, keep their sizes.
Edit KeepingOutputs(Edit edit) {
  return [edit = std::move(edit)](Case& c) {
    const std::vector<Graph> before = Resolve(c);
    edit(c);
    Repair(c);
    const auto needed = [&](const Axis& a, int64_t outputs) {
      return (outputs - 1) * a.stride + a.span() - a.pad_begin - a.pad_end;
    };
    for (size_t i = 0; i < c.inputs.size() && !c.transposed() && IsPossible(before); ++i) {
      const Graph after = Resolve(c, i);
      for (size_t axis = 0; axis < c.rank(); ++axis) {
        const Axis& old = before[i].conv.axes[axis];
        const Axis& now = after.conv.axes[axis];
        const int64_t tail =
            std::clamp<int64_t>(old.input - needed(old, old.output), 0, now.stride - 1);
        int64_t& size = c.inputs[i][2 + axis];
        size = std::max<int64_t>(1, size + needed(now, old.output) + tail - now.input);
      }
    }
    Repair(c);
    if (IsPossible(before)) MakePossible(c);
  };
}

void DropAxis(Case& c, size_t axis) {
  if (c.rank() == 1 || axis >= c.rank()) return;
  const auto drop = [axis](auto& values) {
    if (values.size() > 1) values.erase(values.begin() + axis);
  };
  for (PerAxis* argument : {&c.kernel, &c.stride, &c.dilation, &c.padding.symmetric}) {
    drop(argument->values);
  }
  for (PerAxis& amount : c.output_padding) drop(amount.values);
  drop(c.padding.pairs);
  for (node::Pad& pad : c.before) drop(pad.padding);
  for (Dims& shape : c.inputs) shape.erase(shape.begin() + 2 + axis);
}

// Adds an axis of size 1 in front, which leaves the convolution what it was.
void AddAxis(Case& c) {
  const size_t rank = c.rank();
  const auto add = [rank](PerAxis& argument, int64_t neutral) {
    if (argument.values == Dims{neutral}) return;
    argument = Expanded(argument, rank);
    argument.values.insert(argument.values.begin(), neutral);
  };
  for (PerAxis* argument : {&c.kernel, &c.stride, &c.dilation}) add(*argument, 1);
  add(c.padding.symmetric, 0);
  for (PerAxis& amount : c.output_padding) add(amount, 0);
  if (!c.padding.pairs.empty()) c.padding.pairs.insert(c.padding.pairs.begin(), {0, 0});
  for (node::Pad& pad : c.before) pad.padding.insert(pad.padding.begin(), {0, 0});
  for (Dims& shape : c.inputs) shape.insert(shape.begin() + 2, 1);
}

void KeepInputs(Case& c, const std::function<bool(size_t)>& keep) {
  Case kept = c;
  kept.inputs.clear();
  kept.output_padding.clear();
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (!keep(i)) continue;
    kept.inputs.push_back(c.inputs[i]);
    kept.output_padding.push_back(c.OutputPadding(i));
  }
  if (kept.inputs.empty()) return;
  if (c.output_padding.size() == 1) kept.output_padding.resize(1);
  c = std::move(kept);
}

void DropMemoryOptions(Case& c) {
  c.layout.reset();
  c.weight_layout.reset();
  c.input_view = c.weight_view = c.output_gradient_view = std::nullopt;
  c.runtime_weights = false;
  c.guard = GuardSide::kAfter;
}

void AddRemovals(Edits& edits) {
  edits.emplace_back([](Case& c) {
    DropMemoryOptions(c);
    c.before.clear();
    c.then.clear();
    c.bias = false;
    c.gradients.clear();
    c.data.special.clear();
    c.data.mode = DataMode::kExact;
  });
  for (size_t i = 0; i < 4; ++i) {
    edits.emplace_back([i](Case& c) { KeepInputs(c, [i](size_t j) { return j == i; }); });
  }
  for (size_t i = 0; i < kMaxInputs; ++i) {
    edits.emplace_back([i](Case& c) { KeepInputs(c, [i](size_t j) { return j != i; }); });
  }
  edits.emplace_back([](Case& c) { c.then.clear(); });
  for (size_t i = 0; i < kMaxSteps; ++i) {
    edits.emplace_back([i](Case& c) {
      if (i < c.then.size()) c.then.erase(c.then.begin() + i);
    });
  }
  const Edit drop_pad = [](Case& c) {
    if (!c.before.empty()) c.before.pop_back();
  };
  edits.insert(edits.end(), {KeepingOutputs(drop_pad), drop_pad, DropMemoryOptions});
  edits.emplace_back([](Case& c) { c.layout.reset(); });
  edits.emplace_back([](Case& c) { c.weight_layout.reset(); });
  edits.emplace_back([](Case& c) { c.runtime_weights = !c.runtime_weights; });
  edits.emplace_back([](Case& c) { c.bias = !c.bias; });
  for (const GuardSide side : AllValues<GuardSide>())
    edits.emplace_back([side](Case& c) { c.guard = side; });
  for (const DataMode mode : AllValues<DataMode>())
    edits.emplace_back([mode](Case& c) { c.data.mode = mode; });
  for (size_t axis = 0; axis < 3; ++axis)
    edits.emplace_back([axis](Case& c) { DropAxis(c, axis); });
}

void AddGradientEdits(Edits& edits) {
  edits.emplace_back([](Case& c) { c.gradients.clear(); });
  for (const Gradient gradient : AllValues<Gradient>()) {
    edits.emplace_back([gradient](Case& c) { std::erase(c.gradients, gradient); });
    edits.emplace_back([gradient](Case& c) {
      if (!c.gradients.empty()) c.gradients = {gradient};
    });
  }
  for (const auto view : {&Case::input_view, &Case::weight_view, &Case::output_gradient_view}) {
    edits.emplace_back([view](Case& c) { (c.*view).reset(); });
    edits.emplace_back([view](Case& c) {
      if (c.*view) (c.*view)->order.clear();
    });
    for (const int64_t step : {1, 2}) {
      edits.emplace_back([=](Case& c) {
        if (c.*view) (c.*view)->step = step;
      });
    }
  }
}

void AddValueEdits(Edits& edits) {
  edits.emplace_back([](Case& c) { c.data.special.clear(); });
  for (const Special special : AllValues<Special>()) {
    edits.emplace_back([special](Case& c) {
      if (!c.data.special.empty()) c.data.special = {special};
    });
  }
  edits.emplace_back([](Case& c) { c.data.one_sign = false; });
  // Exact data shows lost precision only in a large sum, but real values show it in one product.
  edits.emplace_back([](Case& c) {
    if (IsQuantized(c.dtype)) return;
    SetChannels(c, 1, 1, 1);
    c.kernel = PerAxis::Scalar(1);
    for (Dims& shape : c.inputs) std::ranges::fill(shape, 1);
    c.data.mode = DataMode::kReal;
  });
  edits.emplace_back([](Case& c) { c.invalid = {}; });
  for (const int64_t number : {0, -1}) {
    edits.emplace_back([number](Case& c) {
      Invalid& invalid = c.invalid;
      if (invalid.groups) invalid.groups = number;
      for (auto* list :
           {&invalid.stride, &invalid.dilation, &invalid.padding, &invalid.output_padding}) {
        if (*list) *list = PerAxis::Scalar(number);
      }
    });
  }
}

void AddTypeEdits(Edits& edits) {
  for (const DType type : AllValues<DType>()) {
    edits.emplace_back([type](Case& c) { SetType(c, type); });
  }
  edits.emplace_back([](Case& c) { c.output_dtype.reset(); });
  edits.emplace_back([](Case& c) {
    c.weight_dtype.reset();
    c.quantization.weight_zero_point.reset();
  });
  for (const DType type : AllValues<DType>()) {
    edits.emplace_back([type](Case& c) { c.dtype = type; });
    edits.emplace_back([type](Case& c) { c.output_dtype = type; });
  }
  // Some libraries have unsigned activations only with unsigned weights.
  edits.emplace_back([](Case& c) {
    c.weight_dtype = c.dtype = DType::kQuint8;
    c.quantization.weight_zero_point.reset();
  });
  edits.emplace_back(
      [](Case& c) { c.quantization.per_channel = !ResolveZeroPoints(c).per_channel; });
  edits.emplace_back([](Case& c) { c.quantization.weight_zero_point.reset(); });
  edits.emplace_back([](Case& c) { c.quantization.bias_scale.reset(); });
  edits.emplace_back([](Case& c) {
    c.quantization.input_scale = c.quantization.output_scale = std::nullopt;
    c.quantization.weight_scale.clear();
  });
  for (const int32_t zero_point : {0, 1, 128}) {
    edits.emplace_back([=](Case& c) { c.quantization.input_zero_point = zero_point; });
    edits.emplace_back([=](Case& c) { c.quantization.output_zero_point = zero_point; });
  }
  edits.emplace_back([](Case& c) { c.data.full_range = false; });
}

// Applies `change` to each size of the case in turn.
void AddSizeEdits(Edits& edits, const Change& change) {
  const auto positive = [change](int64_t value) { return std::max<int64_t>(1, change(value)); };
  // A negative padding shrinks towards 0, as a positive one does.
  const Change amount = [change](int64_t value) {
    return std::max<int64_t>(0, change(std::abs(value))) * (value < 0 ? -1 : 1);
  };
  for (int part = 0; part < 4; ++part) {
    edits.emplace_back([=](Case& c) {
      const int64_t in = c.in_channels() / c.groups;
      const int64_t out = c.out_channels / c.groups;
      SetChannels(c, part == 1 ? positive(c.groups) : c.groups,
                  part == 0 || part == 2 ? positive(in) : in,
                  part == 0 || part == 3 ? positive(out) : out);
    });
  }
  const auto change_inputs = [&](size_t first_dim, size_t last_dim) {
    for (const size_t only : {kMaxInputs, size_t{0}, size_t{1}, size_t{2}}) {
      edits.emplace_back([=](Case& c) {
        for (size_t i = 0; i < c.inputs.size(); ++i) {
          if (only != kMaxInputs && (only != i || c.inputs.size() == 1)) continue;
          Dims& shape = c.inputs[i];
          for (size_t d = first_dim; d <= last_dim && d < shape.size(); ++d)
            shape[d] = positive(shape[d]);
        }
      });
    }
  };
  change_inputs(0, 0);
  for (const size_t axis : {kEveryAxis, size_t{0}, size_t{1}, size_t{2}}) {
    const auto add = [&](const Edit& edit) {
      edits.insert(edits.end(), {KeepingOutputs(edit), edit});
    };
    for (PerAxis node::Convolution::* member : {&Case::dilation, &Case::stride, &Case::kernel}) {
      add([=](Case& c) { ChangeAxis(c.*member, c, axis, change, 1); });
    }
    for (const int ends : {3, 1, 2}) {
      const auto change_pairs = [=](const Case& c, std::vector<PadPair>& pairs) {
        ForAxes(c, axis, [&](size_t i) {
          for (const int end : {0, 1}) {
            if ((ends >> end & 1) != 0) pairs[i][end] = amount(pairs[i][end]);
          }
        });
      };
      add([=](Case& c) {
        if (c.padding.kind == PaddingKind::kSymmetric && ends == 3) {
          return ChangeAxis(c.padding.symmetric, c, axis, amount, -kMaxDimension);
        }
        if (c.padding.kind == PaddingKind::kSymmetric) c.padding = PaddingAsPairs(c);
        if (c.padding.kind == PaddingKind::kPairs) change_pairs(c, c.padding.pairs);
      });
      edits.emplace_back([=](Case& c) {
        for (node::Pad& pad : c.before) change_pairs(c, pad.padding);
      });
    }
    edits.emplace_back([=](Case& c) {
      for (PerAxis& extra : c.output_padding) ChangeAxis(extra, c, axis, change, 0);
    });
    change_inputs(axis == kEveryAxis ? 2 : 2 + axis, axis == kEveryAxis ? 4 : 2 + axis);
  }
  for (int64_t Layout::* gap :
       {&Layout::input_channel_gap, &Layout::input_row_gap, &Layout::output_channel_gap}) {
    edits.emplace_back([=](Case& c) {
      if (c.layout) (*c.layout).*gap = std::max<int64_t>(0, change((*c.layout).*gap));
    });
  }
  for (const Step& kind : Step::All()) {
    for (size_t which = 0; which < kind.Visit([](auto& node) { return node.kSizes; }); ++which) {
      edits.emplace_back([=](Case& c) {
        for (Step& step : c.then) {
          if (step.node.index() == kind.node.index())
            step.Visit([&](auto& node) { node.Resize(which, positive); });
        }
      });
    }
  }
}

// Takes whole strides off the inputs, which keeps what each leaves unread.
void AddWindowEdits(Edits& edits) {
  for (const int64_t kept_share : {kMaxDimension, int64_t{2}}) {
    edits.emplace_back([kept_share](Case& c) {
      for (size_t i = 0; i < c.inputs.size() && !c.transposed(); ++i) {
        const Graph graph = Resolve(c, i);
        for (size_t dim = 0; dim < c.rank(); ++dim) {
          const Axis& axis = graph.conv.axes[dim];
          const int64_t dropped = std::max<int64_t>(0, axis.output - 1 - axis.output / kept_share);
          int64_t& size = c.inputs[i][2 + dim];
          if (size > dropped * axis.stride) size -= dropped * axis.stride;
        }
      }
    });
  }
}

void AddSpellingEdits(Edits& edits) {
  const auto respell = [&](auto change) {
    edits.emplace_back([=](Case& c) {
      for (PerAxis* argument : {&c.kernel, &c.stride, &c.dilation, &c.padding.symmetric})
        change(*argument, c);
      for (PerAxis& amount : c.output_padding) change(amount, c);
      if (c.padding.kind != PaddingKind::kSymmetric) c.padding.symmetric = PerAxis::Scalar(0);
    });
    for (PerAxis node::Convolution::* member : {&Case::kernel, &Case::stride, &Case::dilation}) {
      edits.emplace_back([=](Case& c) { change(c.*member, c); });
    }
    edits.emplace_back([=](Case& c) {
      if (c.padding.kind == PaddingKind::kSymmetric) change(c.padding.symmetric, c);
    });
    edits.emplace_back([=](Case& c) { change(c.output_padding[0], c); });
  };
  edits.emplace_back([](Case& c) { c.output_padding.resize(1); });
  edits.emplace_back([](Case& c) { c.padding = SymmetricIfPossible(PaddingAsPairs(c)); });
  edits.emplace_back([](Case& c) { c.padding = PaddingAsPairs(c); });
  respell([](PerAxis& argument, const Case&) {
    if (std::ranges::count(argument.values, argument[0]) == std::ssize(argument.values)) {
      argument = PerAxis::Scalar(argument[0]);
    }
  });
  respell([](PerAxis& argument, const Case& c) { argument = Expanded(argument, c.rank()); });
  for (const PaddingKind kind : AllValues<PaddingKind>()) {
    if (kind == PaddingKind::kPairs) continue;
    const Edit edit = [kind](Case& c) { c.padding = {kind}; };
    edits.insert(edits.end(), {edit, KeepingOutputs(edit)});
  }
}

void AddSwaps(Edits& edits) {
  for (const Op op : AllValues<Op>()) {
    edits.emplace_back([op](Case& c) {
      if (std::exchange(c.op, op) == op) return;
      Repair(c);
      MakePossible(c);
    });
  }
  edits.emplace_back([](Case& c) { c.groups = 1; });
  edits.emplace_back([](Case& c) { MakePossible(c); });
  edits.emplace_back(AddAxis);
  edits.emplace_back([](Case& c) { std::ranges::reverse(c.inputs); });
  edits.emplace_back([](Case& c) { std::ranges::fill(c.inputs, Dims(c.inputs[0])); });
  for (const Order order : AllValues<Order>()) {
    edits.emplace_back(
        [order](Case& c) { c.layout.emplace(c.layout.value_or(Layout{})).order = order; });
    edits.emplace_back([order](Case& c) { c.weight_layout = order; });
  }
  for (const PadMode mode : AllValues<PadMode>()) {
    edits.emplace_back([mode](Case& c) {
      for (node::Pad& pad : c.before) pad.mode = mode;
    });
  }
  for (const Step& kind : Step::All()) {
    for (size_t i = 0; i < 3; ++i) {
      edits.emplace_back([=](Case& c) {
        if (i < c.then.size() && c.then[i].node.index() != kind.node.index()) c.then[i] = kind;
      });
    }
  }
}

Edits MakeEdits() {
  Edits edits;
  AddRemovals(edits);
  AddGradientEdits(edits);
  AddValueEdits(edits);
  AddSizeEdits(edits, To(0));
  AddTypeEdits(edits);
  AddSpellingEdits(edits);
  for (const Change& change : {To(2), Change(Half), Plus(-1), Plus(-2)})
    AddSizeEdits(edits, change);
  AddWindowEdits(edits);
  AddSwaps(edits);
  edits.emplace_back([](Case& c) { c.data.sparse_pass.reset(); });
  edits.emplace_back([](Case& c) { c.data.reach_bounds = false; });
  edits.emplace_back([](Case& c) { c.seed = 0; });
  edits.emplace_back([](Case& c) { c.data.magnitude = DataSpec::kDefaultMagnitude; });
  for (const Change& change : {Plus(1), Plus(2), Plus(8)}) AddSizeEdits(edits, change);
  return edits;
}

}  // namespace

const std::vector<Edit>& AllEdits() {
  static const Edits edits = MakeEdits();
  return edits;
}

std::optional<Case> Apply(const Edit& edit, const Case& c) {
  Case edited = c;
  edit(edited);
  if (edited == c) return std::nullopt;
  Repair(edited);
  if (edited == c || !IsWellFormed(edited)) return std::nullopt;
  return edited;
}

}  // namespace convfuzz
