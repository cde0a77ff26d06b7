package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gridface/gridface/internal/fault"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/face"
)

const howToCalibrate = "The model has no threshold, so there are only scores. Set one with: gridface calibrate MODEL --data PEOPLE --far 1e-3"

func (a *app) openRecognizer(path string, f faceFlags) (*face.Recognizer, error) {
	return face.Open(path, face.Options{Device: a.device, Config: a.configFile, Set: a.set, Aligned: f.aligned, Landmarks: f.landmarks})
}

// mainSubjects embeds the main face of each input, and says which it took where there was a choice.
func mainSubjects(ctx context.Context, r *face.Recognizer, inputs []string) ([]face.Subject, error) {
	subjects := make([]face.Subject, len(inputs))
	for i, input := range inputs {
		var err error
		if subjects[i], err = r.EmbedFile(ctx, input); err != nil {
			return nil, err
		}
		fault.WarnSkipped(subjects[i].Skipped)
		if subjects[i].Among > 0 {
			logrus.Warnf("%s shows %d faces; using the main one, %s", input, subjects[i].Among, where(subjects[i]))
		}
	}
	return subjects, nil
}

func where(s face.Subject) (text string) {
	if s.Box != nil {
		text = s.Box.String()
	}
	if s.Seconds != nil {
		text += fmt.Sprintf(", from %.1f s to %.1f s", s.Seconds[0], s.Seconds[1])
	}
	return text
}

func (a *app) verifyCommand() *cobra.Command {
	var flags faceFlags
	command := &cobra.Command{
		Use: "verify MODEL A B", Args: cobra.ExactArgs(3),
		Short: "Say whether two photos, folders or videos show one person",
		Long:  "Say whether two photos, folders or videos show one person.\nThe exit code is 0 for the same person, 1 for different people, and 2 if there is no verdict.",
		RunE: func(c *cobra.Command, args []string) error {
			r, err := a.openRecognizer(args[0], flags)
			if err != nil {
				return err
			}
			defer r.Close()
			subjects, err := mainSubjects(c.Context(), r, args[1:])
			if err != nil {
				return a.printNoVerdict(err)
			}
			result := struct {
				face.Verdict
				Subjects []face.Subject `json:"subjects"`
			}{r.Compare(subjects[0], subjects[1]), subjects}
			if result.Outcome == face.NoVerdict {
				return errors.New("no verdict: " + result.Cause)
			}
			a.exitCode = map[face.Outcome]int{face.Same: 0, face.Different: 1, face.Uncalibrated: 2}[result.Outcome]
			return a.print(result, func(w io.Writer) {
				if result.Outcome == face.Uncalibrated {
					fmt.Fprintf(w, "score %.4f\n%s\n", result.Score, howToCalibrate)
				} else {
					fmt.Fprintf(w, "%s: score %.4f, threshold %.4f for FAR %g\n", result.Outcome, result.Score, result.Threshold, result.FAR)
				}
			})
		},
	}
	flags.addTo(command)
	return command
}

// printNoVerdict also gives a program that reads the JSON the failures that are results. It passes any error on.
func (a *app) printNoVerdict(err error) error {
	outcome, isResult := face.OutcomeOf(err)
	if !isResult {
		return err
	}
	printing := a.print(map[string]any{"verdict": outcome, "cause": err.Error()}, func(io.Writer) {})
	return errors.Join(fmt.Errorf("no verdict: %w", err), printing)
}
