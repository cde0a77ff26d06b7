package c10d

import (
	"os"
	"strings"
	"testing"
)

// `make test-cuda` runs this against a CUDA LibTorch, where it needs no GPU: it shows that the NCCL path compiles and links.
func TestCUDABuildsHaveNCCL(t *testing.T) {
	_, missing := os.Stat(os.Getenv("LIBTORCH") + "/lib/libtorch_cuda.so")
	if isCUDA := missing == nil; HasNCCL() != isCUDA {
		t.Errorf("NCCL is %v with %s and the flags %s", HasNCCL(), os.Getenv("LIBTORCH"), strings.Fields(os.Getenv("CGO_CPPFLAGS")))
	}
}
