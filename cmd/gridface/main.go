// Command gridface trains, evaluates and runs face recognition models.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/outputs"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/published"
	"github.com/gridface/gridface/tensor"
)

var version = "development" // set by the Makefile

// The main thread has malloc's main arena, which can reuse blocks of any size.
func init() { runtime.LockOSThread() }

func main() {
	tensor.KeepFreedMemory()
	tensor.SpinBriefly()
	load.TuneCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// app holds what every command has.
type app struct {
	device, configFile string
	args, set          []string
	outputs            outputs.Guard
	group              *cluster.Group // nil for a process on its own
	asJSON, force      bool
	quiet              bool
	stdout             io.Writer
	console            *console
	settings           *config.Settings // with detector, from loadSettings
	detector           *detect.Detector
	exitCode           int
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	printed := &checkedWriter{Writer: stdout}
	a := &app{args: args, stdout: printed, console: newConsole(stderr)}
	defer a.close()
	root := &cobra.Command{
		Use: "gridface", Short: "Face recognition for photos and videos", Version: version,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRun: func(c *cobra.Command, args []string) {
			a.console.takeLogs(a.quiet)
			a.outputs.Force = a.force
			a.outputs.Reads(namedInputs(c, args)...)
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.device, "device", "auto", "auto, cpu, cuda or cuda:N")
	flags.StringVar(&a.configFile, "config", "", "a YAML file of settings")
	flags.StringArrayVar(&a.set, "set", nil, "one setting, as key=value; `gridface config` lists them")
	flags.BoolVar(&a.asJSON, "json", false, "print the result as JSON")
	flags.BoolVar(&a.force, "force", false, "replace an existing result")
	flags.BoolVar(&a.quiet, "quiet", false, "show no progress, and log only warnings")
	root.AddCommand(a.commands()...)
	root.SetArgs(args)
	root.SetOut(printed)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil && printed.err != nil {
		err = fmt.Errorf("printing the result: %w", printed.err)
	}
	if err != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		if !errors.Is(err, cluster.ErrReported) {
			fmt.Fprintln(stderr, "gridface:", err)
		}
		return 2
	}
	return a.exitCode
}

func (a *app) close() {
	if a.detector != nil {
		a.detector.Close()
	}
	a.outputs.Close()
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.shared(a.trainCommand()), a.shared(a.finetuneCommand()), a.shared(a.benchCommand()), a.configCommand(), a.synthCommand(),
		a.evalCommand(), a.calibrateCommand(), a.auditCommand(), a.ablateCommand(), a.shared(a.embedCommand()), a.rectifyCommand(),
		a.prepareCommand(), a.verifyCommand(), a.galleryCommand(), a.identifyCommand(), a.clusterCommand(),
		a.modelsCommand(), a.infoCommand(), a.importCommand(), a.exportCommand(),
	}
}

func (a *app) progress() progress.Display {
	if a.quiet {
		return nil
	}
	return a.console.start
}

// loadSettings layers the settings, and readies the detector that they name.
func (a *app) loadSettings(recipe string) (err error) {
	if a.settings, err = config.Load(config.Sources{Recipe: recipe, File: a.configFile, Set: a.set}); err != nil {
		return err
	}
	a.detector = detect.New(a.settings.Detector)
	a.outputs.ReadsFilesOf(a.settings)
	return nil
}

// setUp loads the settings and opens the device.
func (a *app) setUp(recipe string) (*config.Settings, model.Runtime, error) {
	if err := a.loadSettings(recipe); err != nil {
		return nil, model.Runtime{}, err
	}
	on, err := model.NewRuntime(a.device, a.settings)
	return a.settings, on, err
}

func (a *app) openModel(ctx context.Context, path string) (*model.Model, *config.Settings, error) {
	settings, on, err := a.setUp("")
	if err != nil {
		return nil, nil, err
	}
	m, err := published.Open(ctx, path, on)
	return m, settings, err
}

// print writes a result to stdout: as JSON, or as the text that describe writes.
func (a *app) print(result any, describe func(w io.Writer)) error {
	if a.asJSON {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	describe(a.stdout)
	return nil
}

func require(command *cobra.Command, flags ...string) *cobra.Command {
	for _, flag := range flags {
		cobra.CheckErr(command.MarkFlagRequired(flag))
	}
	return command
}
