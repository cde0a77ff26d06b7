// Package c10d reaches LibTorch's collectives between processes.
package c10d

// #cgo CPPFLAGS: -I${SRCDIR}/include -DUSE_DISTRIBUTED -DUSE_C10D_GLOO
// #cgo CXXFLAGS: -std=c++23 -O1 -g0
// #cgo LDFLAGS: -ltorch -ltorch_cpu -lc10
// #include <stdlib.h>
// #include "c10d.h"
import "C"

import (
	"time"
	"unsafe"

	"github.com/gridface/gridface/tensor/internal/shim"
)

func failure(message *C.char) error { return shim.Failure(unsafe.Pointer(message)) }

// text is a C string in Go memory, for the length of one call.
func text(s string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00"))) }

// Store is a connection to the table through which processes find each other. It lasts as long as the process.
type Store struct{ c unsafe.Pointer }

// OpenStore connects. With a listening socket, and not -1, it also serves the table.
func OpenStore(host string, port, listener int, prefix string, timeout time.Duration) (Store, error) {
	var c unsafe.Pointer
	err := failure(C.gf_store_open(text(host), C.int(port), C.int(listener), text(prefix), C.int(timeout.Seconds()), &c))
	return Store{c}, err
}

// Add changes a counter, which starts at zero, and returns it.
func (s Store) Add(key string, amount int) (int, error) {
	var total C.int64_t
	err := failure(C.gf_store_add(s.c, text(key), C.int64_t(amount), &total))
	return int(total), err
}

// HasNCCL reports whether this build was compiled against NCCL.
func HasNCCL() bool { return C.gf_has_nccl() != 0 }

// Group is the processes of one job. All must make the same calls in the same order.
type Group struct{ c unsafe.Pointer }

// NewGroup listens on a network interface, or for "" at an address. A device of -1 is the CPU.
func NewGroup(store Store, rank, size int, network, address string, device int) (Group, error) {
	var c unsafe.Pointer
	err := failure(C.gf_group_new(store.c, C.int(rank), C.int(size), text(network), text(address), C.int(device), &c))
	return Group{c}, err
}

// Free ends the group.
func (g Group) Free() { C.gf_group_free(g.c) }

// Sum replaces x with its sum over the processes.
func (g Group) Sum(x shim.Handle) error { return failure(C.gf_group_sum(g.c, x)) }

// Gather fills all with each process's bytes, which are equally many. Unless it is for everyone, only rank 0 passes all.
func (g Group) Gather(own, all []byte, everyone bool) error {
	return failure(C.gf_group_gather(g.c, unsafe.Pointer(&own[0]), C.int64_t(len(own)), C.int(shim.Flag(everyone)), unsafe.Pointer(unsafe.SliceData(all))))
}

// Reducer sums the gradients of some weights over a group.
type Reducer struct{ c unsafe.Pointer }

// NewReducer takes the weights in the order of their use.
func (g Group) NewReducer(weights []shim.Handle) (Reducer, error) {
	var c unsafe.Pointer
	err := failure(C.gf_reducer_new(g.c, unsafe.SliceData(weights), C.int(len(weights)), &c))
	return Reducer{c}, err
}

// Arm says that the next backward pass is the step's last.
func (r Reducer) Arm() { C.gf_reducer_arm(r.c) }

// Finish waits for the sums.
func (r Reducer) Finish() error { return failure(C.gf_reducer_finish(r.c)) }

// Free ends the reducer.
func (r Reducer) Free() { C.gf_reducer_free(r.c) }
