using namespace dnnl;
using dt = memory::data_type;
using Arguments = std::unordered_map<int, memory>;
const auto any = memory::format_tag::any;

extern "C" void omp_set_num_threads(int count);

const engine& Cpu() {
  static const engine cpu(engine::kind::cpu, 0);
  return cpu;
}

primitive_attr UserScratchpad() {
  primitive_attr attr;
  attr.set_scratchpad_mode(scratchpad_mode::user);
  return attr;
}

std::vector<std::shared_ptr<void>> allocations;

template <typename T>
memory Allocate(const memory::desc& md, const char* name) {
  const long count = (md.get_size() + sizeof(T) - 1) / sizeof(T);
  std::shared_ptr<Tensor<T>> tensor(new Tensor<T>(name, {count}, {1}));
  allocations.push_back(tensor);
  return memory(md, Cpu(), tensor->data);
}

std::string Bytes(const memory& m) { return {(char*)m.get_data_handle(), m.get_desc().get_size()}; }

void Execute(const primitive& p, const primitive_desc_base& pd, Arguments args) {
  std::unordered_map<int, std::string> inputs;
  for (auto& [index, m] : args) {
    const bool written = index == DNNL_ARG_DST || index == DNNL_ARG_DIFF_SRC ||
                         index == DNNL_ARG_DIFF_WEIGHTS || index == DNNL_ARG_DIFF_BIAS;
    if (!written) inputs[index] = Bytes(m);
  }
  if (pd.scratchpad_desc().get_size()) {
    args[DNNL_ARG_SCRATCHPAD] = Allocate<float>(pd.scratchpad_desc(), "scratchpad");
  }
  stream s(Cpu());
  p.execute(s, args);
  s.wait();
  for (auto& [index, bytes] : inputs) {
    if (Bytes(args[index]) != bytes) Fail("wrote into argument " + std::to_string(index));
  }
}

void Reorder(const memory& from, const memory& to) {
  const reorder::primitive_desc pd(from, to, UserScratchpad(), /*allow_empty=*/true);
  if (!pd) Declined("no reorder converts between the two formats");
  Execute(reorder(pd), pd, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

// `held` if it has the format that `pd` chose for an argument; or else new memory of the tensor's
// type, filled from `source` if there is one.
template <typename T>
memory As(const primitive_desc& pd, int index, const Tensor<T>&, const memory& held,
          const memory& source) {
  const memory::desc md = pd.query_md(query::exec_arg_md, index);
  if (md == held.get_desc()) return held;
  const memory converted = Allocate<T>(md, "a reordered tensor");
  if (source) Reorder(source, converted);
  return converted;
}

// The first implementation on offer, or the nth of a name.
template <typename Desc>
Desc Choose(Desc pd, const std::string& name = "", int nth = 1) {
  while (!name.empty() && (name != pd.impl_info_str() || --nth)) {
    if (!pd.next_impl()) Declined("oneDNN does not offer " + name);
  }
  printf("implementation: %s\n", pd.impl_info_str());
  return pd;
}

void Stop(const error& e, bool accepted) {
  if (!accepted && (e.status == dnnl_unimplemented || e.status == dnnl_invalid_arguments)) {
    Declined(e.what());
  }
  Fail(e.what());
}
