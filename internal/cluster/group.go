// Package cluster joins the processes of one job, starts them on this machine, and notices when one is lost.
package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/tensor"
)

// Group is the processes of a job. All must make the same calls in the same order. A nil Group is a process on its own.
type Group struct {
	place *Place
	link  tensor.Group
	watch *watch
	store tensor.Store
	abort func(error)
}

// Join waits for all processes. If one is lost later it calls abort, which must end this one: it may be stuck in a collective.
// So it does if ctx ends before all have come.
func Join(ctx context.Context, place *Place, device tensor.Device, abort func(error)) (*Group, error) {
	defer context.AfterFunc(ctx, func() { abort(errors.New("interrupted while the processes were joining")) })()
	listener, err := place.openListener()
	if err != nil {
		return nil, err
	}
	network := os.Getenv("GLOO_SOCKET_IFNAME")
	address := ""
	if network == "" {
		if address, err = place.ownAddress(); err != nil {
			return nil, err
		}
	}
	unanswered := time.AfterFunc(joinTimeout, func() {
		abort(fmt.Errorf("rank 0 did not answer at %s within %v", place.storeAddress(), joinTimeout))
	})
	stores, err := openStores(place, listener)
	unanswered.Stop()
	if err != nil {
		return nil, fmt.Errorf("reaching rank 0 at %s: %w", place.storeAddress(), err)
	}
	g := &Group{place: place, store: stores[0], abort: abort, watch: startWatch(place, stores[0])}
	if err := g.watch.awaitEveryone(); err != nil {
		return nil, err
	}
	go g.watch.everyBeat(func() bool {
		if err := g.watch.lost(lostAfter); err != nil {
			g.linger()
			abort(err)
		}
		return true
	})
	if device != tensor.CPU && !tensor.HasNCCL() && g.Leads() {
		logrus.Warn("this build lacks NCCL, so gradients travel through the host, which is slower; see docs/processes.md")
	}
	g.link, err = tensor.NewGroup(stores[1], place.Rank, place.Size, network, address, device)
	return g, err
}

// openStores connects twice: the heartbeat has a connection of its own, as the other may be waiting.
func openStores(place *Place, listener int) (stores [2]tensor.Store, err error) {
	const noListener = -1
	stores[0], err = tensor.OpenStore(place.host, place.port, listener, place.prefix, 2*joinTimeout)
	if err != nil {
		return stores, err
	}
	stores[1], err = tensor.OpenStore(place.host, place.port, noListener, place.prefix, 2*joinTimeout)
	return stores, err
}

var fromTransport = regexp.MustCompile(`gloo/|NCCL`)

// Leave ends this process's part in a job whose outcome here is err. If a lost process caused that, the result names it.
// Of several processes with one error, only the first returns it.
func (g *Group) Leave(err error) error {
	if g == nil {
		return err
	}
	if err == nil {
		err = g.Wait()
	}
	defer close(g.watch.done)
	if err == nil {
		g.link.Free()
		return nil
	}
	defer g.linger()
	if fromTransport.MatchString(err.Error()) {
		time.Sleep(6 * beat)
		err = cmp.Or(g.watch.lost(4*beat), err)
	}
	if times, _ := g.store.Add(fmt.Sprintf("errors/%x", sha256.Sum256([]byte(err.Error()))), 1); times > 1 { // 0 without a store
		return ErrReported
	}
	return err
}

// linger keeps the store up until the others have seen who is lost, or they would blame its host.
func (g *Group) linger() {
	if g.place.serves {
		time.Sleep(4 * beat)
	}
}

// Within ends the process if work takes longer than limit. A GPU that hangs leaves the heartbeat going, and cannot be interrupted.
func (g *Group) Within(limit time.Duration, work func() error) error {
	if g != nil {
		hung := fmt.Errorf("a step has taken over %v, so a GPU or the link between them hangs; run the same command again to continue", limit)
		defer time.AfterFunc(limit, func() { g.abort(hung) }).Stop()
	}
	return work()
}

// Rank counts from 0.
func (g *Group) Rank() int {
	if g == nil {
		return 0
	}
	return g.place.Rank
}

// Size is the number of processes.
func (g *Group) Size() int {
	if g == nil {
		return 1
	}
	return g.place.Size
}

// LocalWorldSize is the number of processes on this machine.
func (g *Group) LocalWorldSize() int {
	if g == nil {
		return 1
	}
	return g.place.LocalSize
}

// Leads reports whether this is the process that logs and writes.
func (g *Group) Leads() bool { return g.Rank() == 0 }

// Share is this process's part of count things.
func (g *Group) Share(count int) (first, end int) {
	return count * g.Rank() / g.Size(), count * (g.Rank() + 1) / g.Size()
}

// AllReduce adds t over the processes, outside autograd.
func (g *Group) AllReduce(s *tensor.Scope, t tensor.Tensor) tensor.Tensor {
	if g == nil {
		return t.Detach(s)
	}
	return g.link.Sum(s, t)
}

// Broadcast overwrites t with the leader's.
func (g *Group) Broadcast(s *tensor.Scope, t tensor.Tensor) {
	if g == nil {
		return
	}
	s.In(tensor.Inference, func(s *tensor.Scope) {
		own := t
		if !g.Leads() {
			own = t.ZerosLike(s)
		}
		t.Assign(s, g.AllReduce(s, own))
	})
}

// Stack joins the processes' matrices, outside autograd. This one's begins at row first of rows.
func (g *Group) Stack(s *tensor.Scope, own tensor.Tensor, first, rows int) tensor.Tensor {
	if g == nil {
		return own.Detach(s)
	}
	return s.With(tensor.Inference, func(s *tensor.Scope) tensor.Tensor {
		return g.AllReduce(s, tensor.Concat(s, 0, s.Zeros(first, own.Size(1)), own, s.Zeros(rows-first-own.Size(0), own.Size(1))))
	})
}

// NewReducer sums the gradients of trainable weights, which it takes in the order of their use.
func (g *Group) NewReducer(s *tensor.Scope, weights []tensor.Tensor) *tensor.Reducer {
	if g == nil {
		return nil
	}
	return g.link.NewReducer(s, weights)
}

// Wait returns once every process has called it.
func (g *Group) Wait() error {
	_, err := AllGather(g, true)
	return err
}

// AllGather gives every process the values of all, by rank.
func AllGather[T any](g *Group, own T) ([]T, error) {
	if g == nil {
		return []T{own}, nil
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(own); err != nil {
		return nil, err
	}
	parts, err := g.gather(encoded.Bytes(), true)
	if err != nil {
		return nil, err
	}
	all := make([]T, len(parts))
	for i, part := range parts {
		if err := gob.NewDecoder(bytes.NewReader(part)).Decode(&all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Gather gives the leader the bytes of all, joined in the order of their ranks, and the others none.
func (g *Group) Gather(own []byte) ([]byte, error) {
	if g == nil {
		return own, nil
	}
	parts, err := g.gather(own, false)
	return slices.Concat(parts...), err
}

// gather pads the parts to one length, as Gloo needs.
func (g *Group) gather(own []byte, everyone bool) (parts [][]byte, err error) {
	encoded := make([]byte, 8*g.Size())
	lengths := make([]int64, g.Size())
	if err := g.link.Gather(binary.LittleEndian.AppendUint64(nil, uint64(len(own))), encoded, true); err != nil {
		return nil, err
	}
	if _, err := binary.Decode(encoded, binary.LittleEndian, lengths); err != nil {
		return nil, err
	}
	longest := max(int(slices.Max(lengths)), 1)
	var all []byte
	if everyone || g.Leads() {
		all = make([]byte, longest*g.Size())
		for rank, length := range lengths {
			parts = append(parts, all[rank*longest:][:length])
		}
	}
	return parts, g.link.Gather(slices.Concat(own, make([]byte, longest-len(own))), all, everyone)
}
