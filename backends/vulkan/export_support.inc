// The device's copy of a tensor.
template <typename T>
struct OnDevice : gpu::Array {
  OnDevice(const gpu::Device& device, Tensor<T>& host, const gpu::Texture& texture = {})
      : gpu::Array(device, host.data, host.bytes, texture), host(host) {}
  ~OnDevice() {
    if (!Read(host.data)) Fail("stray write beside a buffer");
  }
  Tensor<T>& host;
};

std::vector<uint32_t> LoadShader() {
  FILE* file = fopen("shader.spv", "rb");
  if (!file) Fail("cannot read shader.spv");
  std::vector<uint32_t> words;
  for (uint32_t word; fread(&word, sizeof word, 1, file) == 1;) words.push_back(word);
  fclose(file);
  return words;
}
