package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Place is where a launcher has put this process.
type Place struct {
	Rank, Size           int
	LocalRank, LocalSize int // on this machine

	alone    bool   // the launcher has put no other process on this machine
	host     string // of the store
	port     int
	serves   bool
	listener int    // a socket that Launch has opened for the store, or 0
	prefix   string // keeps a restarted job apart from its earlier self
}

// listenerVariable names the socket that Launch hands to rank 0.
const listenerVariable = "STORE_LISTENER_FD"

// FindPlace reads what torchrun, Launch or Slurm's srun has set. It is nil for a process on its own.
func FindPlace() (*Place, error) {
	var problems []error
	number := func(name string) int {
		value, err := strconv.Atoi(os.Getenv(name))
		if err != nil || value < 0 {
			problems = append(problems, fmt.Errorf("%s is %q, but a job of several processes needs a number there", name, os.Getenv(name)))
		}
		return value
	}
	numberOr := func(name string, otherwise int) int {
		if os.Getenv(name) == "" {
			return otherwise
		}
		return number(name)
	}
	p := &Place{host: os.Getenv("MASTER_ADDR"), prefix: "gridface/" + os.Getenv("TORCHELASTIC_RESTART_COUNT")}
	switch nodes := os.Getenv("SLURM_STEP_NODELIST"); { // a batch script has SLURM_NTASKS too, but only srun sets this
	case os.Getenv("RANK") != "":
		p.Rank = number("RANK")
		p.Size = number("WORLD_SIZE")
		p.port = number("MASTER_PORT")
		p.LocalRank = numberOr("LOCAL_RANK", 0)
		p.LocalSize = numberOr("LOCAL_WORLD_SIZE", 1)
		p.listener = numberOr(listenerVariable, 0)
		p.alone = p.LocalSize == 1 && (os.Getenv("LOCAL_RANK") == "" || os.Getenv("LOCAL_WORLD_SIZE") != "")
	case nodes != "" && os.Getenv("SLURM_PTY_PORT") == "": // a shell from `srun --pty` is not the job that it has room for
		p.Rank = number("SLURM_PROCID")
		p.LocalRank = number("SLURM_LOCALID")
		p.Size = numberOr("SLURM_STEP_NUM_TASKS", numberOr("SLURM_NTASKS", 1))
		p.LocalSize = max(1, p.Size/max(1, numberOr("SLURM_STEP_NUM_NODES", 1)))
		p.alone = p.Size == numberOr("SLURM_STEP_NUM_NODES", 1)
		p.host = cmp.Or(p.host, firstHost(nodes))
		p.port = numberOr("MASTER_PORT", 20000+(16*number("SLURM_JOB_ID")+numberOr("SLURM_STEP_ID", 0))%10000)
	}
	p.serves = p.Rank == 0 && os.Getenv("TORCHELASTIC_USE_AGENT_STORE") != "True"
	switch {
	case p.Size <= 1:
		return nil, nil
	case p.Rank >= p.Size:
		problems = append(problems, fmt.Errorf("the rank is %d, but there are only %d processes", p.Rank, p.Size))
	case p.host == "":
		problems = append(problems, errors.New("MASTER_ADDR must name the machine of rank 0"))
	}
	return p, errors.Join(problems...)
}

// OwnsMachine reports whether the process is the job's only one on its machine, and so may start one for each device.
// A nil Place does.
func (p *Place) OwnsMachine() bool { return p == nil || p.alone }

var hostRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)

// firstHost takes n01 from Slurm's n[01-03,07],m1.
func firstHost(list string) string {
	first, _, _ := strings.Cut(hostRange.ReplaceAllString(list, "$1"), ",")
	return first
}

func (p *Place) storeAddress() string { return net.JoinHostPort(p.host, strconv.Itoa(p.port)) }

func (p *Place) isLoopback() bool { return p.host == "localhost" || net.ParseIP(p.host).IsLoopback() }

// ownAddress is this machine's on the way to the store. No packet is sent.
func (p *Place) ownAddress() (string, error) {
	route, err := net.Dial("udp", p.storeAddress())
	if err != nil {
		return "", fmt.Errorf("finding the machine of rank 0: %w", err)
	}
	defer route.Close()
	own := route.LocalAddr().(*net.UDPAddr).IP
	if own.IsLoopback() && p.LocalSize < p.Size && !p.isLoopback() {
		return "", fmt.Errorf("%s is a loopback address here, which other machines cannot reach: name the network in GLOO_SOCKET_IFNAME, such as eth0", p.host)
	}
	return own.String(), nil
}

// openListener gives the store its socket, which only this machine can reach if its address is a loopback one.
func (p *Place) openListener() (descriptor int, err error) {
	if !p.serves {
		return -1, nil
	} else if p.listener > 0 {
		return p.listener, nil
	}
	address := ":" + strconv.Itoa(p.port)
	if p.isLoopback() {
		address = p.storeAddress()
	}
	file, _, err := listen(address)
	if err != nil {
		return -1, fmt.Errorf("%w; choose another MASTER_PORT", err)
	}
	defer file.Close()
	return syscall.Dup(int(file.Fd()))
}

func listen(address string) (socket *os.File, port int, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, 0, err
	}
	defer listener.Close()
	socket, err = listener.(*net.TCPListener).File()
	return socket, listener.Addr().(*net.TCPAddr).Port, err
}
