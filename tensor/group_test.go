package tensor_test

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// NCCL refuses two processes on one GPU, so this is all of it that a machine with one can run.
func TestAGroupOfOneKeepsSumsAndGradients(t *testing.T) {
	listener := testkit.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	socket := testkit.Must(listener.File())
	defer socket.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	store := testkit.Must(tensor.OpenStore("127.0.0.1", port, testkit.Must(syscall.Dup(int(socket.Fd()))), "test", time.Minute))
	t.Setenv("NCCL_SOCKET_IFNAME", "lo")
	group := testkit.Must(tensor.NewGroup(store, 0, 1, "lo", "", tensortest.Device))
	defer group.Free()

	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		weight := s.Floats([]float32{1, 2}, 2)
		weight.SetTrainable(s, true)
		reducer := group.NewReducer(s, []tensor.Tensor{weight})
		defer reducer.Close()
		reducer.Backward(s, weight.Square(s).Sum(s))
		testkit.Near(t, group.Sum(s, weight.Grad(s)).Floats(s), []float32{2, 4}, 0)
	})
}
