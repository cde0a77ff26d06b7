package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-playground/validator/v10"
)

var requirements = map[string]string{
	"min": "at least %s", "max": "at most %s", "gt": "above %s", "lt": "below %s",
	"oneof": "one of: %s", "in": "one of: %s", "unique": "free of repeats%s",
}

// checkRanges applies the validate tags, and names each offender by its key.
func checkRanges(value any) error {
	checker := validator.New()
	checker.RegisterTagNameFunc(func(field reflect.StructField) string { return field.Tag.Get("json") })
	if err := checker.RegisterValidation("in", isInTable); err != nil {
		return err
	}
	var offenders validator.ValidationErrors
	if err := checker.Struct(value); !errors.As(err, &offenders) {
		return err
	}
	var problems []error
	for _, o := range offenders {
		key := strings.NewReplacer("Settings.", "", "Architecture.", "", "[", ".", "]", "").Replace(o.Namespace())
		allowed := o.Param()
		if o.Tag() == "in" {
			allowed = strings.Join(tables[allowed](), " ")
		}
		problems = append(problems, fmt.Errorf("%s is %v, but must be %s", key, o.Value(), fmt.Sprintf(requirements[o.Tag()], allowed)))
	}
	return errors.Join(problems...)
}

func isInTable(field validator.FieldLevel) bool {
	names, isLinked := tables[field.Param()]
	return !isLinked || slices.Contains(names(), field.Field().String())
}

// Check refuses an architecture that cannot be built.
func (a Architecture) Check() error {
	if err := checkRanges(a); err != nil {
		return err
	}
	if n := a.Rectifier.Grid; n > 0 && (a.Input.Width%n != 0 || a.Input.Height%n != 0) {
		return fmt.Errorf("rectifier.grid is %d, but must divide the input's %d×%d pixels", n, a.Input.Width, a.Input.Height)
	}
	if g := a.Aggregator; g.Name == "paper" && g.Vectors%g.Groups != 0 {
		return fmt.Errorf("aggregator.groups is %d, but must divide aggregator.vectors, which is %d", g.Groups, g.Vectors)
	}
	return nil
}

// Check refuses settings that are out of range or contradict each other.
func (s *Settings) Check() error {
	if err := checkRanges(s); err != nil {
		return err
	}
	switch {
	case s.Sets.MinFrames > s.Sets.MaxFrames:
		return fmt.Errorf("sets.min_frames is %d, but must be at most sets.max_frames, which is %d", s.Sets.MinFrames, s.Sets.MaxFrames)
	case s.Sets.Folders+s.Sets.Photos+s.Sets.Clips == 0:
		return errors.New("one of sets.folders, sets.photos and sets.clips must be above 0")
	case s.Loss.Margin < 0 && s.Loss.Margin != -1:
		return fmt.Errorf("loss.margin is %v, but must be at least 0, or -1 for the usual one", s.Loss.Margin)
	case s.UsesPrior() && (s.Input.Width%16 != 0 || s.Input.Height%16 != 0):
		return fmt.Errorf("the prior needs an input whose sides are multiples of 16, not %d×%d; or set loss.prior=0", s.Input.Width, s.Input.Height)
	case s.Train.Schedule == "plateau" && s.Validation.Share == 0:
		return errors.New("train.schedule plateau follows the validation, so validation.share must be above 0")
	}
	return s.Architecture.Check()
}

// UsesPrior reports whether the objective has the canonical-face prior.
func (s *Settings) UsesPrior() bool { return s.Rectifier.Grid > 0 && s.Loss.Prior > 0 }
