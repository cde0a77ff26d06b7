// Package onnxpb holds the messages of an ONNX file. They are generated from onnx.proto of ONNX 1.20.0,
// which is copyright the ONNX Project Contributors, under the Apache License 2.0: see LICENSE in this folder.
package onnxpb

//go:generate ../../scripts/onnxpb
