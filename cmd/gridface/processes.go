package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/tensor"
)

// shared lets a command run as several processes: with --devices, or under torchrun or srun.
func (a *app) shared(command *cobra.Command) *cobra.Command {
	var devices []string
	command.Flags().StringSliceVar(&devices, "devices", nil, "start one process for each: GPU numbers such as 0,1,2,3, or cpu,cpu")
	run := command.RunE
	command.RunE = func(c *cobra.Command, args []string) error {
		place, err := cluster.FindPlace()
		if err != nil {
			return err
		}
		if err := a.chooseDevice(c, devices, place); err != nil {
			return err
		}
		switch {
		case place.OwnsMachine() && len(devices) > 1:
			return cluster.Launch(c.Context(), place, len(devices), a.args, a.stdout, a.console.out)
		case place == nil:
			return run(c, args)
		}
		if place.Rank > 0 {
			a.stdout = io.Discard
			a.quiet = true
			a.console.takeLogs(true)
		}
		if err := a.join(c.Context(), place); err != nil {
			return fmt.Errorf("rank %d: %w", place.Rank, err)
		}
		if err := a.group.Leave(run(c, args)); err != nil {
			return fmt.Errorf("rank %d: %w", place.Rank, err)
		}
		return nil
	}
	return command
}

// chooseDevice checks the list, and sets the device of this process.
func (a *app) chooseDevice(c *cobra.Command, devices []string, place *cluster.Place) error {
	if len(devices) == 0 {
		if gpus := tensor.GPUs(); place != nil && gpus > 0 && (a.device == "auto" || a.device == "cuda") {
			a.device = fmt.Sprint("cuda:", place.LocalRank%gpus) // Slurm may show each process only its own
		}
		return nil
	}
	if c.Flags().Changed("device") {
		return errors.New("give --device or --devices, not both")
	}
	opened := make([]tensor.Device, len(devices))
	for i, name := range devices {
		name = strings.TrimSpace(name)
		if _, err := strconv.Atoi(name); err == nil {
			name = "cuda:" + name
		}
		var err error
		if opened[i], err = tensor.OpenDevice(name); err != nil {
			return err
		}
		isMixed := (opened[i] == tensor.CPU) != (opened[0] == tensor.CPU)
		isRepeatedGPU := opened[i] != tensor.CPU && slices.Contains(opened[:i], opened[i])
		if isMixed || isRepeatedGPU {
			return fmt.Errorf("--devices %s: name different GPUs, or only cpu", strings.Join(devices, ","))
		}
	}
	own := cmp.Or(place, &cluster.Place{}).LocalRank
	if own >= len(devices) {
		return fmt.Errorf("--devices names %d, but this is process %d on its machine", len(devices), own+1)
	}
	a.device = opened[own].String()
	return nil
}

func (a *app) join(ctx context.Context, place *cluster.Place) error {
	device, err := tensor.OpenDevice(a.device)
	if err != nil {
		return err
	}
	a.group, err = cluster.Join(ctx, place, device, func(cause error) {
		fmt.Fprintf(a.console.out, "gridface: rank %d: %v\n", place.Rank, cause)
		os.Exit(2)
	})
	return err
}
