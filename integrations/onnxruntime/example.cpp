// example LIBRARY MODEL: runs a model whose first input is floats on zeros, with the provider's shared library.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string_view>
#include <vector>

namespace {

void run(const char* library, const char* model) {
  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary("lathe", library);
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](const Ort::ConstEpDevice& device) {
    return device.EpName() != std::string_view("LatheExecutionProvider");
  });

  Ort::SessionOptions options;
  Ort::KeyValuePairs settings;
  settings.Add("report", "/dev/stdout");
  options.AppendExecutionProvider_V2(environment, devices, settings);
  Ort::Session session(environment, model, options);

  std::vector<std::int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  std::ranges::replace(shape, -1, 1);
  Ort::Value x = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::fill_n(x.GetTensorMutableData<float>(), x.GetTensorTypeAndShapeInfo().GetElementCount(), 0.0F);
  Ort::IoBinding binding(session);
  binding.BindInput(session.GetInputNames().at(0).c_str(), x);
  binding.BindOutput(session.GetOutputNames().at(0).c_str(), x.GetTensorMemoryInfo());
  session.Run(Ort::RunOptions(), binding);
  std::cout << "The first result is " << *binding.GetOutputValues().at(0).GetTensorData<float>() << '\n';
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: example liblathe_onnxruntime.so MODEL.onnx\n";
    return 2;
  }
  try {
    run(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
