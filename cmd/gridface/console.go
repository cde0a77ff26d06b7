package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/sirupsen/logrus"
	"golang.org/x/term"

	"github.com/gridface/gridface/internal/progress"
)

// console shares stderr between logs and progress bars.
type console struct {
	out      io.Writer
	terminal bool
}

func newConsole(out io.Writer) *console {
	file, isFile := out.(*os.File)
	return &console{out, isFile && term.IsTerminal(int(file.Fd()))}
}

func (c *console) takeLogs(quiet bool) {
	logrus.SetOutput(c.out)
	logrus.SetFormatter(c)
	logrus.SetLevel(logrus.InfoLevel)
	if quiet {
		logrus.SetLevel(logrus.WarnLevel)
	}
}

// Format writes a log line over the bar, which draws itself again below.
func (c *console) Format(entry *logrus.Entry) ([]byte, error) {
	prefix := entry.Time.Format(time.TimeOnly) + " "
	if c.terminal {
		prefix = "\r\x1b[K" + prefix
	}
	if entry.Level <= logrus.WarnLevel {
		prefix += "warning: "
	}
	return []byte(prefix + entry.Message + "\n"), nil
}

// bar draws itself on a terminal, and elsewhere logs a line now and then.
type bar struct {
	sync.Mutex
	drawn                *progressbar.ProgressBar
	task, note           string
	first, done, total   int
	images               int
	started, lastPrinted time.Time
}

func (c *console) start(task string, done, total int) progress.Bar {
	b := &bar{task: task, first: done, done: done, total: total, started: time.Now(), lastPrinted: time.Now()}
	if c.terminal {
		b.drawn = progressbar.NewOptions(total, progressbar.OptionSetWriter(c.out), progressbar.OptionSetWidth(12),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionClearOnFinish())
	}
	return b
}

func (b *bar) Advance(units, images int) {
	b.Lock()
	defer b.Unlock()
	b.done += units
	b.images += images
	interval := 30 * time.Second
	if b.drawn != nil {
		interval = 100 * time.Millisecond
	}
	if time.Since(b.lastPrinted) < interval {
		return
	}
	b.lastPrinted = time.Now()
	elapsed := time.Since(b.started)
	left := time.Duration(float64(elapsed) * float64(b.total-b.done) / float64(b.done-b.first)).Round(time.Second)
	text := fmt.Sprintf("%s %d/%d, %.0f images/s,%s %v left", b.task, b.done, b.total, float64(b.images)/elapsed.Seconds(), b.note, left)
	if b.drawn == nil {
		logrus.Info(text)
		return
	}
	b.drawn.Describe(text)
	_ = b.drawn.Set(b.done) // a bar that cannot be drawn must not stop the work
}

func (b *bar) Note(text string) {
	b.Lock()
	defer b.Unlock()
	b.note = " " + text + ","
}

func (b *bar) Close() {
	if b.drawn != nil {
		_ = b.drawn.Clear() // as in Advance
	}
}
