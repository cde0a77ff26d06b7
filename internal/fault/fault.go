// Package fault tells the failure of one file, which a job may skip, from one that ends the job.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
)

// Unreadable is a photo that gave no face, and why.
type Unreadable struct {
	Path  string
	Cause error
}

func (u Unreadable) Error() string { return u.Path + ": " + u.Cause.Error() }
func (u Unreadable) Unwrap() error { return u.Cause }

// Fatal is a failure that no other file would escape, such as a missing detector. It ends a job at once.
type Fatal struct{ Cause error }

func (f Fatal) Error() string { return f.Cause.Error() }
func (f Fatal) Unwrap() error { return f.Cause }

// ErrClosed means that the model or the detector was closed.
var ErrClosed error = Fatal{errors.New("the recognizer is closed")}

// IsFatal reports whether err is no fault of one file.
func IsFatal(err error) bool {
	_, fatal := errors.AsType[Fatal](err)
	return fatal || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// CheckUnreadable fails if all of the files are unreadable, or more than one and more than the share allowed.
func CheckUnreadable(unreadable []error, total int, share float64) error {
	if i := slices.IndexFunc(unreadable, IsFatal); i >= 0 {
		return unreadable[i]
	}
	if len(unreadable) < total && len(unreadable) <= max(1, int(share*float64(total))) {
		return nil
	}
	var first strings.Builder
	for _, err := range unreadable[:min(len(unreadable), 5)] {
		fmt.Fprintf(&first, "\n  %v", err)
	}
	return fmt.Errorf("%d of %d files are unreadable or show no clear face, and data.max_unreadable allows %g%%. The first:%s",
		len(unreadable), total, 100*share, first.String())
}

// WarnSkipped logs the files that a job goes on without.
func WarnSkipped(failures []error) {
	for _, failure := range failures {
		logrus.Warn("skipped ", failure)
	}
}
