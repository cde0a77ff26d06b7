package shim

// #include "shim.h"
import "C"

import "unsafe"

// TakeGradients moves the gradients out of the weights. A weight without one gives nil.
func TakeGradients(weights []Handle) ([]Handle, error) {
	gradients := make([]Handle, len(weights))
	return gradients, failure(C.gf_take_gradients(unsafe.SliceData(weights), C.int(len(weights)), unsafe.SliceData(gradients)))
}

// SetGradients is the inverse of TakeGradients.
func SetGradients(weights, gradients []Handle) error {
	return failure(C.gf_set_gradients(unsafe.SliceData(weights), unsafe.SliceData(gradients), C.int(len(weights))))
}

// ScaleAll multiplies each target in place.
func ScaleAll(targets []Handle, factor float64) error {
	return failure(C.gf_scale_all(unsafe.SliceData(targets), C.int(len(targets)), C.double(factor)))
}

// AddAll adds factor times its source to each target.
func AddAll(targets, sources []Handle, factor float64) error {
	return failure(C.gf_add_all(unsafe.SliceData(targets), unsafe.SliceData(sources), C.int(len(targets)), C.double(factor)))
}

// ClipNorm scales gradients down, in place, until their joint length is at most limit.
func ClipNorm(gradients []Handle, limit float64) error {
	return failure(C.gf_clip_norm(unsafe.SliceData(gradients), C.int(len(gradients)), C.double(limit)))
}

// Update holds the settings of one optimiser step.
type Update struct {
	Rate, Decay float64
	Momentum    float64 // AdamW's first beta
	Step        int     // counted from 1
}

func (u Update) c() C.gf_update {
	return C.gf_update{C.double(u.Rate), C.double(u.Decay), C.double(u.Momentum), C.int64_t(u.Step)}
}

// SGD takes one fused step and clears the gradients.
func SGD(weights, velocities []Handle, u Update) error {
	return failure(C.gf_sgd(unsafe.SliceData(weights), unsafe.SliceData(velocities), C.int(len(weights)), u.c()))
}

// AdamW takes one fused step and clears the gradients.
func AdamW(weights, means, squares []Handle, u Update) error {
	return failure(C.gf_adamw(unsafe.SliceData(weights), unsafe.SliceData(means), unsafe.SliceData(squares),
		C.int(len(weights)), u.c()))
}

// JointNorm is the length of all the tensors as one vector.
func JointNorm(tensors []Handle) (norm Handle, err error) {
	err = failure(C.gf_joint_norm(unsafe.SliceData(tensors), C.int(len(tensors)), &norm))
	return norm, err
}
