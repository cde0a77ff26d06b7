package tensor

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sys/cpu"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Device is the CPU, or the index of a CUDA GPU.
type Device int

// CPU is the host.
const CPU Device = -1

func (d Device) String() string {
	if d == CPU {
		return "cpu"
	}
	return fmt.Sprintf("cuda:%d", int(d))
}

// OpenDevice resolves auto, cpu, cuda or cuda:N, and refuses a GPU that is not there.
func OpenDevice(name string) (Device, error) {
	name = strings.ToLower(name)
	if name == "cpu" {
		return CPU, nil
	}
	gpus := GPUs()
	index := 0
	if number, numbered := strings.CutPrefix(name, "cuda:"); numbered {
		var err error
		if index, err = strconv.Atoi(number); err != nil || index < 0 {
			return CPU, fmt.Errorf("device %q: a GPU's number is 0 or more", name)
		}
	} else if name != "auto" && name != "cuda" {
		return CPU, fmt.Errorf("unknown device %q: use auto, cpu, cuda or cuda:N", name)
	}
	switch {
	case index < gpus:
		libtch.AtcSetBenchmarkCudnn(1)
		return Device(index), nil
	case name == "auto":
		return CPU, nil
	case gpus == 0:
		return CPU, fmt.Errorf("device %s: LibTorch sees no GPU; use --device cpu, or check nvidia-smi and build with FLAVOUR=cuda", name)
	}
	return CPU, fmt.Errorf("device %s: there are %d GPUs, numbered from 0", name, gpus)
}

// GainsFromBF16 reports whether the device has instructions for bf16. Emulating them is far slower than float32.
func (d Device) GainsFromBF16() bool {
	if d == CPU {
		return cpu.X86.HasAMXBF16 || cpu.X86.HasAVX512BF16
	}
	const ampere = 8
	return shim.CUDAMajor(int(d)) >= ampere
}

// Synchronize waits until the scope's device has done all that it was asked.
func (s *Scope) Synchronize() {
	s.enter()
	if s.device != CPU {
		libtch.AtcSynchronize(int64(s.device))
		check()
	}
}

// SetThreads sets how many CPU threads one operator may use.
func SetThreads(count int) error { return shim.SetThreads(count) }

// Threads is how many CPU threads one operator may use.
func Threads() int { return shim.Threads() }

// ComputeAlone gives the calling goroutine a thread for life, whose operators use no other.
// Several such workers run small jobs faster than threads that share each job.
func ComputeAlone() {
	runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
	shim.ComputeAlone()
}

// KeepFreedMemory makes the process reuse freed memory instead of returning it to the kernel, which would
// have to zero it again on every step. It changes malloc for the whole process, so only a main package calls it.
func KeepFreedMemory() { shim.KeepFreedMemory() }

// Allocated is how many more bytes of host memory LibTorch holds after work than before, up to 2 GiB.
func Allocated(work func()) int {
	before := shim.Allocated()
	work()
	return int(int32(shim.Allocated() - before))
}

var pinnedUploads atomic.Bool

// PinUploads makes every copy to a GPU go through pinned memory on a second stream, so that a step never waits for one.
func PinUploads(on bool) { pinnedUploads.Store(on) }

// GPUs is how many LibTorch sees.
func GPUs() int { return int(libtch.AtcCudaDeviceCount()) }
