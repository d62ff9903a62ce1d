#include "opencl/pose.hpp"

#include <cstring>
#include <utility>

#include "lathe/opencl/runtime/api.hpp"

namespace lathe::test {

// The functions are as their extensions specify them.

Persona mali() {
  return {"Mali-G610", "cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8", R"(
    int pose_dot(char4 a, char4 b, int sum) {
      const int4 p = convert_int4(a) * convert_int4(b);
      return (uint)sum + (uint)(p.x + p.y + p.z + p.w);
    }
    #define arm_dot(a, b) pose_dot(a, b, 0)
    #define arm_dot_acc pose_dot
  )"};
}

Persona adreno() {
  return {"QUALCOMM Adreno(TM) 740", "cl_qcom_dot_product8", R"(
    int qcom_dot8_acc(uint with_signs, uint without, int sum) {
      const int4 p = convert_int4(as_char4(with_signs)) * convert_int4(as_uchar4(without));
      return add_sat(sum, p.x + p.y + p.z + p.w);
    }
  )"};
}

Pose::Pose(Persona persona)
    : persona_(std::move(persona)),
      queries_(
          [this](auto driver, cl_device_id id, cl_device_info what, std::size_t room, void* value, std::size_t* size) {
            const auto answer = [&](const void* bytes, std::size_t count) {
              if (size != nullptr) *size = count;
              if (value != nullptr) std::memcpy(value, bytes, count);
              return CL_SUCCESS;
            };
            const auto say = [&](const std::string& text) { return answer(text.c_str(), text.size() + 1); };
            if (what == CL_DEVICE_NAME) return say(persona_.name);
            if (what == CL_DEVICE_PROFILE) return say(persona_.profile);
            if (what == CL_DRIVER_VERSION) return say(persona_.driver);
            if (what == CL_DEVICE_TYPE) {
              const cl_device_type gpu = CL_DEVICE_TYPE_GPU;
              return answer(&gpu, sizeof gpu);
            }
            if (what != CL_DEVICE_EXTENSIONS) return driver(id, what, room, value, size);
            const std::string own = detail::ocl::query_text(driver, id, what);
            std::string extensions = persona_.extensions;
            for (const char* const kept : {" cl_khr_fp16", " cl_khr_image2d_from_buffer"}) {
              if ((' ' + own).find(kept) != std::string::npos) extensions += kept;
            }
            return say(extensions);
          }),
      sources_([this](auto driver, cl_context context, cl_uint /*count*/, const char** texts, const std::size_t* sizes,
                      cl_int* status) {
        const std::string source = persona_.prelude + '\n' + std::string(*texts, *sizes);
        const char* text = source.c_str();
        return driver(context, 1, &text, nullptr, status);
      }) {}

}  // namespace lathe::test
