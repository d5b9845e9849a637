// The ONNX library may be older than a model. It then takes each operator in the last version that
// it knows, passes over newer attributes and inputs, and infers a wrong shape. These mend that.
#pragma once

#include <onnx/defs/schema.h>

namespace convfuzz {

// Whether the node is ONNX's own, or one of ONNX Runtime's that means the same.
bool HasStandardMeaning(const onnx::NodeProto& node);

// The library's schemas, with today's rules for pooling, `output_shape` and quantized types.
const onnx::ISchemaRegistry& CorrectedSchemas();

// Respells each node that those schemas would misread as one that gives the same shape, or else as
// one that gives none. The model is then good only for inference.
void HideWhatTheSchemasMisread(onnx::ModelProto& model);

}  // namespace convfuzz
