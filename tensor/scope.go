// Package tensor is the only way to LibTorch.
//
// Every operator runs in a Scope, which is locked to one OS thread and frees the tensors made in it.
// Operators panic with a failure that Run turns into an error, so networks read as plain formulas.
package tensor

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Mode says how a scope computes.
type Mode struct {
	Training  bool // batch statistics and dropout
	Gradients bool
	Mixed     bool // bf16 for convolutions and matrix products
	Half      bool // with Mixed on a GPU, fp16 in place of bf16
	Int8      bool // int8 for the larger convolutions, in inference on a CPU
}

// The usual modes, in float32.
var (
	Training  = Mode{Training: true, Gradients: true}
	Inference = Mode{}
)

// WithMixed returns the mode with mixed precision on or off.
func (m Mode) WithMixed(mixed bool) Mode {
	m.Mixed = mixed
	return m
}

// Scope owns the tensors that operators make in it. It stays on the goroutine that was given it.
type Scope struct {
	device        Device
	mode          Mode
	tracing       bool
	plain         bool
	recording     bool // a CUDA graph
	earlyMomentum float64
	thread        uintptr
	parent        *Scope
	owned         []*handle
	closed        bool
}

type failure struct{ error }

// Fail ends the enclosing Run with an error.
func Fail(format string, args ...any) {
	panic(failure{fmt.Errorf(format, args...)})
}

// Run calls body with a new scope. It returns a failed operator or a Fail as an error; other panics pass through.
func Run(device Device, mode Mode, body func(*Scope)) (err error) {
	runtime.LockOSThread() // errors, modes and the tracer are thread-local
	defer runtime.UnlockOSThread()
	defer func() {
		if cause := recover(); cause != nil {
			failed, ok := cause.(failure)
			if !ok {
				panic(cause)
			}
			err = failed.error
		}
	}()
	root := Scope{device: device, thread: shim.Thread()}
	root.In(mode, body)
	return nil
}

// Device is where the scope makes new tensors.
func (s *Scope) Device() Device { return s.device }

// Mode is how the scope computes.
func (s *Scope) Mode() Mode { return s.mode }

// Tracing reports whether operators are being recorded for export. Code must then not depend on the batch size.
func (s *Scope) Tracing() bool { return s.tracing }

// In calls body with a child scope in another mode, and frees what it made but did not Return.
func (s *Scope) In(mode Mode, body func(*Scope)) {
	s.enter()
	child := &Scope{device: s.device, mode: mode, tracing: s.tracing, plain: s.plain, recording: s.recording, earlyMomentum: s.earlyMomentum, thread: s.thread, parent: s}
	defer child.close()
	if mode != s.mode || s.parent == nil {
		defer shim.SwapModes(shim.SwapModes(shim.Modes{
			Gradients:    mode.Gradients,
			CPUAutocast:  mode.Mixed && s.device == CPU,
			CUDAAutocast: mode.Mixed && s.device != CPU,
			Half:         mode.Half,
		}))
	}
	if mode.Training {
		generation.Add(1) // running statistics change
	}
	body(child)
}

// With is Nested in another mode.
func (s *Scope) With(mode Mode, body func(*Scope) Tensor) (result Tensor) {
	s.In(mode, func(child *Scope) { result = child.Return(body(child)) })
	return result
}

// Nested frees all that body makes but its result. Autograd keeps what it needs.
func (s *Scope) Nested(body func(*Scope) Tensor) Tensor { return s.With(s.mode, body) }

// WithoutAutocast is Nested in float32.
func (s *Scope) WithoutAutocast(body func(*Scope) Tensor) Tensor {
	return s.With(s.mode.WithMixed(false), body)
}

// Return hands a tensor of this scope to its parent. Other tensors already outlive it.
func (s *Scope) Return(t Tensor) Tensor {
	if t.handle != nil && t.handle.owner == s && s.parent.parent != nil {
		s.parent.adopt(t.handle)
	}
	return t
}

// Release frees a tensor early if this scope owns it.
func (s *Scope) Release(t Tensor) {
	if t.handle != nil && t.handle.owner == s {
		t.handle.free()
	}
}

// Seed makes the random operators that follow repeatable, on every device.
func (s *Scope) Seed(seed uint64) {
	s.enter()
	must(shim.Seed(seed))
}

var generation atomic.Uint64

func (s *Scope) close() {
	s.closed = true
	for _, h := range s.owned {
		if h.owner == s {
			h.free()
		}
	}
}

func (s *Scope) enter() {
	if s.closed {
		Fail("tensor: a scope was used after its end")
	}
	if shim.Thread() != s.thread {
		Fail("tensor: a scope was used from another goroutine")
	}
}

func (s *Scope) adopt(h *handle) {
	h.owner = s
	s.owned = append(s.owned, h)
}

func (s *Scope) own(c libtch.Ctensor) Tensor {
	h := newHandle(c)
	s.adopt(h)
	return Tensor{h}
}

// op runs one libtch operator and owns its result.
func (s *Scope) op(call func(out *libtch.Ctensor)) Tensor {
	s.enter()
	var out libtch.Ctensor
	call(&out)
	check()
	return s.own(out)
}

// shimOp runs one operator of the shim and owns its result.
func (s *Scope) shimOp(call func() (shim.Handle, error)) Tensor {
	s.enter()
	out, err := call()
	must(err)
	return s.own(libtch.Ctensor(out))
}

func check() {
	if message := libtch.GetAndResetLastErr(); message != nil {
		must(errors.New(shim.TakeString(unsafe.Pointer(message))))
	}
}

func must(err error) {
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\nException raised from")
		Fail("LibTorch: %s", strings.TrimSpace(message))
	}
}
