package tensortest

import (
	"cmp"
	"os"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/tensor/simgpu"
)

// DeviceVariable chooses where tests compute: cpu, cuda:N, or simulated, which is the second of two simulated GPUs.
const DeviceVariable = "TEST_DEVICE"

// Simulated says whether Device is a simulated GPU.
var Simulated = os.Getenv(DeviceVariable) == "simulated"

// Device is where tests compute.
var Device = openDevice()

// Repeatable is false on a real GPU, which adds in an order that varies.
var Repeatable = Device == tensor.CPU || Simulated

func openDevice() tensor.Device {
	tensor.UseGPUKernels(true)
	if !Simulated {
		return testkit.Must(tensor.OpenDevice(cmp.Or(os.Getenv(DeviceVariable), "cpu")))
	}
	if err := simgpu.Install(); err != nil {
		panic(err)
	}
	return testkit.Must(tensor.OpenDevice("cuda:1"))
}

// NeedGPU skips a test unless Device is a GPU, real or simulated.
func NeedGPU(t *testing.T) {
	t.Helper()
	if Device == tensor.CPU {
		t.Skipf("%s names no GPU; see docs/development.md", DeviceVariable)
	}
}
