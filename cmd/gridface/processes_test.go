package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

func weightsOf(path string) map[string][]float32 {
	weights := map[string][]float32{}
	for name, array := range testkit.Must(model.Read(path)).Arrays {
		if array.DType == tensor.Float32 {
			weights[name] = make([]float32, len(array.Bytes)/4)
			testkit.Must(binary.Decode(array.Bytes, binary.LittleEndian, weights[name]))
		}
	}
	return weights
}

// sameCheckpoints compares the weights, the class centres and the optimiser's state.
func sameCheckpoints(t *testing.T, step int, folder, reference string) {
	t.Helper()
	name := fmt.Sprintf("/checkpoints/step-%09d.safetensors", step)
	got, want := weightsOf(folder+name), weightsOf(reference+name)
	largest := 0.0
	for name, values := range want {
		size := 1.0
		for i, value := range values {
			size = max(size, math.Abs(float64(value)))
			if !strings.HasPrefix(name, "train.optimizer") {
				largest = max(largest, math.Abs(float64(got[name][i]-value)))
			}
		}
		if strings.HasPrefix(name, "train.optimizer") { // sums of gradients, in which a few ReLUs may tip the other way
			testkit.Near(t, got[name], values, 0.02*size)
		}
	}
	t.Logf("%s differs by %.1e", folder, largest)
	if !(largest <= 5e-5) || len(got) != len(want) { // what that share of a gradient moves in three steps
		t.Errorf("%s differs by %.1e, and has %d arrays where %s has %d", folder, largest, len(got), reference, len(want))
	}
}

// Frozen statistics make a step independent of how its batch is divided.
const exactly = " --set train.freeze=statistics --set train.optimizer=sgd --set train.learning_rate=0.001 --set train.schedule=polynomial --set train.power=0 " +
	"--set train.warmup=0 --set validation.share=0 --set precision=fp32 --set train.batch=22 --set train.keep_checkpoints=9 --set train.checkpoint_every=1 "

func withBase(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data others --out base --recipe video"+tiny+"--set train.steps=20 --set stages.aggregator.length=0.1 --set stages.sets.length=0.05")
}

func launched(t *testing.T, line string, phrases ...string) {
	t.Helper()
	p := start(t, line)
	if p.exitCode() != 0 {
		t.Fatalf("%s:\n%s", line, p.log)
	}
	testkit.Contains(t, p.log.String(), phrases...)
}

func on(devices string) string {
	return strings.Replace(tiny, "--device "+tensortest.Device.String(), "--devices "+devices, 1)
}

// twoDevices are GPUs where the tests have two.
func twoDevices() string {
	if tensortest.Device != tensor.CPU && tensor.GPUs() >= 2 {
		return "0,1"
	}
	return "cpu,cpu"
}

func TestProcessesAndChunksTakeTheSameSteps(t *testing.T) {
	withBase(t)
	const photos = "--set train.stages=photos --set train.freeze=statistics,aggregator "
	for name, set := range map[string]string{
		"triplet": photos + "--set loss.name=triplet", "arcface": photos + "--set loss.name=arcface --set loss.scale=8",
		"sets": "--set train.stages=sets --set stages.sets.length=1 --set stages.sets.loss=softmax --set stages.sets.optimizer=sgd",
	} {
		line := "finetune base --data faces --out " + name
		steps := func(count int) string { return exactly + fmt.Sprint(set, " --set train.steps=", count) }
		succeeds(t, line+"-one"+tiny+steps(3))
		succeeds(t, line+"-chunks"+tiny+steps(2)+" --set train.chunk=8")
		sameCheckpoints(t, 2, name+"-chunks", name+"-one")
		launched(t, line+"-two"+on(twoDevices())+steps(2)+" --set train.chunk=8", "2 processes")
		sameCheckpoints(t, 2, name+"-two", name+"-one")
		if name != "arcface" {
			continue
		}
		for folder, devices := range map[string]string{"-then-one": "cpu", "-then-three": "cpu,cpu,cpu"} {
			testkit.OK(t, os.CopyFS(name+folder, os.DirFS(name+"-two")))
			launched(t, line+folder+on(devices)+steps(3), "continuing from step 2")
			sameCheckpoints(t, 3, name+folder, name+"-one")
		}
	}

	testkit.Write(t, "faces/synthetic-0-9/broken.jpg", "not an image")
	succeeds(t, "embed base faces --out one.jsonl")
	launched(t, "embed base faces --out two.jsonl --devices cpu,cpu", "broken.jpg: it is not a JPEG")
	one := strings.Split(read("one.jsonl"), "\n")
	two := strings.Split(read("two.jsonl"), "\n")
	for i := range 56 {
		testkit.Near(t, testkit.FromJSON[embedded](t, two[i]).Embedding, testkit.FromJSON[embedded](t, one[i]).Embedding, 0.01)
	}
	if p := start(t, "train --data nowhere --out none --devices cpu,cpu"); p.exitCode() != 2 || strings.Count(p.log.String(), "nowhere") != 1 {
		t.Errorf("an error of all processes is not told once:\n%s", p.log)
	}
}

func freePort(t *testing.T) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	testkit.OK(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// asSlurm starts three processes with the variables that srun sets.
func asSlurm(t *testing.T, folder string) (job []program) {
	port := freePort(t)
	for rank := range 3 {
		job = append(job, startTraining(t, folder, "env", "OMP_NUM_THREADS=1", "SLURM_STEP_NODELIST=127.0.0.[1-2]", "SLURM_NTASKS=3", "SLURM_JOB_ID=7",
			"MASTER_PORT="+port, fmt.Sprint("SLURM_PROCID=", rank), fmt.Sprint("SLURM_LOCALID=", rank)))
	}
	return job
}

func TestALostProcessIsNamedAndTheRunContinues(t *testing.T) {
	inWorkshop(t)
	for _, p := range asSlurm(t, "whole") {
		if p.exitCode() != 0 {
			t.Fatal(p.log)
		}
	}
	for _, loss := range []struct {
		rank   int
		signal syscall.Signal
		says   string
	}{{2, syscall.SIGKILL, "rank 2 ended"}, {0, syscall.SIGKILL, "rank 0, at"}, {1, syscall.SIGTERM, "run the same command again"}} {
		job := asSlurm(t, "broken")
		logs := ""
		job[loss.rank].signalAfterAStep(t, "broken", 0, loss.signal)
		for rank, p := range job {
			if code := p.exitCode(); rank != loss.rank && code != 2 {
				t.Errorf("rank %d ended with %d", rank, code)
			}
			logs += p.log.String()
		}
		testkit.Contains(t, logs, loss.says)
	}
	for _, p := range asSlurm(t, "broken") {
		if p.exitCode() != 0 {
			t.Fatal(p.log)
		}
	}
	if read("broken/model.safetensors") != read("whole/model.safetensors") {
		t.Error("the models differ")
	}
}

func TestOneTaskOnEachMachineUsesAllItsDevices(t *testing.T) {
	inWorkshop(t)
	port := freePort(t)
	var tasks []program
	for node := range 2 {
		tasks = append(tasks, start(t, "train --data faces --out run"+on("cpu,cpu")+"--set train.steps=2", "env", "SLURM_STEP_NODELIST=127.0.0.[1-2]",
			"SLURM_NTASKS=2", "SLURM_STEP_NUM_NODES=2", "SLURM_JOB_ID=7", "SLURM_LOCALID=0", "MASTER_PORT="+port, fmt.Sprint("SLURM_PROCID=", node)))
	}
	for _, task := range tasks {
		if task.exitCode() != 0 {
			t.Fatal(task.log)
		}
	}
	testkit.Contains(t, tasks[0].log.String(), "4 processes")
}

func TestASignalEndsTheWaitForOtherProcesses(t *testing.T) {
	port := freePort(t)
	p := start(t, "bench --device cpu", "env", "RANK=0", "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1", "MASTER_PORT="+port)
	for range 500 {
		if store, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			store.Close()
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	testkit.OK(t, p.Process.Signal(syscall.SIGTERM))
	if p.exitCode() != 2 {
		t.Fatal(p.log)
	}
	testkit.Contains(t, p.log.String(), "interrupted while")
}

func TestUnderTorchrun(t *testing.T) {
	torchrun := filepath.Join(filepath.Dir(testkit.Python(t)), "torchrun")
	inWorkshop(t)
	p := startTraining(t, "run", torchrun, "--no-python", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port="+freePort(t))
	if p.exitCode() != 0 {
		t.Fatal(p.log)
	}
	testkit.Contains(t, p.log.String(), "2 processes")
}

func TestTooLargeABatchIsRefused(t *testing.T) {
	fails(t, "bench --device cpu --recipe large --set train.batch=65536", "out of memory", "train.chunk=")
}
