// Package progress lets long jobs say how far they are, without knowing how that is shown.
package progress

// Bar follows one task. Any goroutine may call it.
type Bar interface {
	// Advance records units of the task, and the images that they took.
	Advance(units, images int)
	// Note shows a figure beside the bar.
	Note(text string)
	Close()
}

// Display starts a bar for a task of total units, some of which may be done already. Nil shows nothing.
type Display func(task string, done, total int) Bar

// Start begins a task.
func (d Display) Start(task string, done, total int) Bar {
	if d == nil {
		return silent{}
	}
	return d(task, done, total)
}

type silent struct{}

func (silent) Advance(_, _ int) {}
func (silent) Note(string)      {}
func (silent) Close()           {}
