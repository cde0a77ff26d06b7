package tensor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sys/cpu"

	"github.com/gridface/gridface/tensor/internal/gpu"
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
		shim.ExactConvolutions()
		return Device(index), nil
	case name == "auto" && !hasUnusableGPU():
		return CPU, nil
	case gpus == 0 && hasUnusableGPU():
		return CPU, fmt.Errorf("device %s: this machine has a GPU that its LibTorch cannot use, as that is built for CPUs or the driver is too old for it. "+
			"Build with FLAVOUR=cuda, or update the driver; or else use --device cpu", name)
	case gpus == 0:
		return CPU, fmt.Errorf("device %s: LibTorch sees no GPU; use --device cpu, or check nvidia-smi and build with FLAVOUR=cuda", name)
	}
	return CPU, fmt.Errorf("device %s: there are %d GPUs, numbered from 0", name, gpus)
}

// hasUnusableGPU is for a LibTorch that sees none. The driver leaves out those that CUDA_VISIBLE_DEVICES hides.
func hasUnusableGPU() bool { return shim.CUDAMajor(0) > 0 }

var compiledKernels sync.Map // Device → func() bool

// hasKernels compiles the fused operators for a GPU on the first call.
func (d Device) hasKernels() bool {
	if !gpuKernels.Load() {
		return false
	}
	compiled, found := compiledKernels.Load(d)
	if !found {
		compiled, _ = compiledKernels.LoadOrStore(d, sync.OnceValue(d.compileKernels))
	}
	return compiled.(func() bool)()
}

func (d Device) compileKernels() bool {
	err := errors.New("this build was made without CUDA's headers")
	if gpu.HasDriver() {
		err = gpu.Compile(int(d))
	}
	if err != nil {
		logrus.Warnf("%v runs LibTorch's plain operators, which are slower: %v", d, err)
	}
	return err == nil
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

// SpinBriefly makes idle threads sleep soon, so that they do not keep a busy machine's cores from those with work.
// It changes the whole process, so only a main package calls it. The user's own choice stands.
func SpinBriefly() {
	if os.Getenv("OMP_WAIT_POLICY") == "" && os.Getenv("KMP_BLOCKTIME") == "" {
		shim.SpinBriefly()
	}
}

// Allocated is how many more bytes of host memory LibTorch holds after work than before, up to 2 GiB.
func Allocated(work func()) int {
	before := shim.Allocated()
	work()
	return int(int32(shim.Allocated() - before))
}

var pinnedUploads, gpuKernels atomic.Bool

func init() { pinnedUploads.Store(true) }

// UseGPUKernels says whether GPUs get fused operators, in the whole process.
func UseGPUKernels(on bool) { gpuKernels.Store(on) }

// PinUploads says whether copies to a GPU go through pinned memory, so that the host does not wait for them.
func PinUploads(on bool) { pinnedUploads.Store(on) }

// TuneConvolutions says whether cuDNN times its kernels for each new shape, which takes seconds for a network.
func TuneConvolutions(on bool) { libtch.AtcSetBenchmarkCudnn(int(flag(on))) }

// WithTF32 lets the float32 matrix products of body use a GPU's tensor cores, if the scope is in mixed precision.
func (s *Scope) WithTF32(body func()) {
	if s.device != CPU && s.mode.Mixed {
		shim.TF32Products(true)
		defer shim.TF32Products(false)
	}
	body()
}

// GPUs is how many LibTorch sees.
func GPUs() int { return int(libtch.AtcCudaDeviceCount()) }
