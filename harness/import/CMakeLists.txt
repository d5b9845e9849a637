find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

convfuzz_library(
  import
  SOURCES benchdnn.cc benchdnn_descriptor.cc benchdnn_options.cc case_folder.cc import.cc layer.cc
          onednn_attributes.cc onednn_layout.cc onednn_log.cc onednn_post_ops.cc onednn_problem.cc
          onnx.cc onnx_external.cc onnx_geometry.cc onnx_inference.cc onnx_model.cc onnx_schemas.cc
  LINKS convfuzz_case onnx)
convfuzz_test(
  import
  SOURCES benchdnn_test.cc import_test.cc onednn_log_test.cc onnx_test.cc
  LINKS convfuzz_import)
