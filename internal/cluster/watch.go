package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gridface/gridface/tensor"
)

const (
	beat        = 500 * time.Millisecond
	joinTimeout = 45 * time.Second
	lostAfter   = 25 * time.Second
)

// watch counts this process's heartbeats in the store, and notes when each other count last changed.
// A collective cannot tell a slow process from a lost one, nor say which it is waiting for.
type watch struct {
	place *Place
	mutex sync.Mutex
	beats []int
	heard []time.Time
	store time.Time // when it last answered
	done  chan struct{}
}

func startWatch(place *Place, store tensor.Store) *watch {
	w := &watch{place: place, beats: make([]int, place.Size), heard: make([]time.Time, place.Size), store: time.Now(), done: make(chan struct{})}
	go w.everyBeat(func() bool { return w.listen(store) == nil })
	return w
}

func (w *watch) everyBeat(goOn func() bool) {
	for goOn() {
		select {
		case <-w.done:
			return
		case <-time.After(beat):
		}
	}
}

func (w *watch) listen(store tensor.Store) error {
	for rank := range w.place.Size {
		own := 0
		if rank == w.place.Rank {
			own = 1
		}
		count, err := store.Add(fmt.Sprint("beats/", rank), own)
		if err != nil {
			return err
		}
		w.mutex.Lock()
		w.store = time.Now()
		if count != w.beats[rank] {
			w.beats[rank] = count
			w.heard[rank] = w.store
		}
		w.mutex.Unlock()
	}
	return nil
}

// silent names the ranks that have not been heard for a while, or is empty.
func (w *watch) silent(span time.Duration) string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.store) > span {
		return "rank 0, at " + w.place.storeAddress() + ","
	}
	var ranks []string
	for rank, heard := range w.heard {
		if time.Since(heard) > span && rank != w.place.Rank {
			ranks = append(ranks, "rank "+strconv.Itoa(rank))
		}
	}
	return strings.Join(ranks, " and ")
}

func (w *watch) awaitEveryone() error {
	for start := time.Now(); w.silent(joinTimeout) != ""; time.Sleep(beat / 25) {
		if time.Since(start) > joinTimeout {
			return fmt.Errorf("%s did not join within %v", w.silent(joinTimeout), joinTimeout)
		}
	}
	return nil
}

// lost is the error for ranks that have been silent for a while, or nil.
func (w *watch) lost(span time.Duration) error {
	if ranks := w.silent(span); ranks != "" {
		return fmt.Errorf("%s ended or stopped answering; run the same command again to continue", ranks)
	}
	return nil
}
