package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const loopback = "127.0.0.1"

// After one process has failed, the others get this long to say why and to end.
const grace = 10 * time.Second

// ErrReported means that another process has printed the error.
var ErrReported = errors.New("a process failed")

// Launch runs this program count times with args, and waits for it. When ctx ends it asks the processes to save and stop.
// They are one job on loopback, or else, with the place of a launcher that started one process on each machine, its part of that job.
func Launch(ctx context.Context, place *Place, count int, args []string, stdout, stderr io.Writer) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	var socket *os.File
	var shared []string
	if place == nil {
		place = &Place{Size: 1, host: loopback}
		if socket, place.port, err = listen(loopback + ":0"); err != nil {
			return err
		}
		defer socket.Close()
		shared = []string{"GLOO_SOCKET_IFNAME=lo", "NCCL_SOCKET_IFNAME=lo", "TORCHELASTIC_USE_AGENT_STORE="}
	}
	shared = append(shared, fmt.Sprint("WORLD_SIZE=", place.Size*count), fmt.Sprint("LOCAL_WORLD_SIZE=", count),
		"MASTER_ADDR="+place.host, fmt.Sprint("MASTER_PORT=", place.port))
	runtime.LockOSThread() // the processes die with the thread that started them
	defer runtime.UnlockOSThread()
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()

	ended := make(chan error, count)
	cores := strconv.Itoa(max(1, runtime.GOMAXPROCS(0)/count))
	for local := range count {
		rank := place.Rank*count + local
		process := exec.CommandContext(alive, program, args...)
		process.Stdout = stdout
		process.Stderr = stderr
		// In a group of their own they get a terminal's Ctrl-C once, from here.
		process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
		// Of two values for a variable the later counts, so the user's environment may change the first two.
		process.Env = slices.Concat([]string{"OMP_NUM_THREADS=" + cores, "GOMAXPROCS=" + cores}, os.Environ(), shared,
			[]string{fmt.Sprint("RANK=", rank), fmt.Sprint("LOCAL_RANK=", local)})
		if local == 0 && socket != nil {
			process.ExtraFiles = []*os.File{socket}
			process.Env = append(process.Env, listenerVariable+"=3")
		}
		if err := process.Start(); err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = process.Process.Signal(syscall.SIGTERM) })() // it may have ended
		go func() { ended <- describeEnd(rank, process.Wait()) }()
	}
	var first error
	for range count {
		if err := <-ended; err != nil && first == nil {
			first = err
			defer time.AfterFunc(grace, kill).Stop()
		}
	}
	return first
}

func describeEnd(rank int, err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return ErrReported
	} else if err != nil {
		return fmt.Errorf("rank %d ended (%w); run the same command again to continue", rank, err)
	}
	return nil
}
