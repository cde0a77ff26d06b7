package main

import (
	"bytes"
	"fmt"
	"image/png"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
)

// With this variable the test binary is the program, so that tests can send it signals.
const asProgram = "RUN_AS_GRIDFACE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// run executes a line of words, then further arguments, and wants an exit code.
func run(t *testing.T, code int, line string, more ...string) (stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	if got := execute(t.Context(), append(strings.Fields(line), more...), &out, &log); got != code {
		t.Fatalf("%s: exit code %d, want %d\n%s%s", line, got, code, &out, &log)
	}
	return out.String(), log.String()
}

func succeeds(t *testing.T, line string, phrases ...string) string {
	t.Helper()
	stdout, stderr := run(t, 0, line)
	testkit.Contains(t, stdout+stderr, phrases...)
	return stdout
}

func fails(t *testing.T, line string, phrases ...string) {
	t.Helper()
	_, stderr := run(t, 2, line)
	testkit.Contains(t, stderr, phrases...)
}

func read(path string) string { return string(testkit.Must(os.ReadFile(path))) }

var tiny = " --device " + tensortest.Device.String() + " --set input.width=32 --set input.height=32 --set train.batch=16 --set train.steps=8 --set sets.max_frames=4 " +
	"--set sets.min_frames=3 --set stages.aggregator.batch=64 --set stages.sets.batch=32 --set stages.mapping.batch=32 "

// inWorkshop moves to a folder with faces/ to train on, and others/ to test on.
func inWorkshop(t *testing.T) {
	t.Chdir(t.TempDir())
	succeeds(t, "synth --out faces --people 14 --photos 4", "synthetic")
	succeeds(t, "synth --out others --people 12 --photos 4 --seed 1")
}

type embedded struct {
	Path      string
	Embedding []float32
	Frames    []struct {
		Path   string
		Weight float32
	}
}

func readEmbeddings(t *testing.T, path string) (lines []embedded) {
	for line := range strings.Lines(read(path)) {
		lines = append(lines, testkit.FromJSON[embedded](t, line))
	}
	return lines
}

func TestFromPhotosToAnExport(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data faces --out run"+tiny, "run/model.safetensors", "validation:")
	succeeds(t, "train --data faces --out run"+tiny, "already finished")
	succeeds(t, "info run/checkpoints/step-000000008.safetensors", "32×32", "8×8 cells", "threshold:  none")

	rates := testkit.FromJSON[struct {
		Rates map[string]*float64 `json:"tar_at_far"`
	}](t, succeeds(t, "eval run --protocol folder --data others --landmark-noise 0.1 --json")).Rates
	if rates["1e-2"] == nil || rates["1e-3"] != nil {
		t.Errorf("1,056 impostor pairs gave %v", rates)
	}
	succeeds(t, "eval run --data faces", "10 of these people have the names", "not measurable")
	fails(t, "calibrate run --data faces --far 1e-2", "too lax")
	fails(t, "calibrate run --data others", "3000 pairs")
	succeeds(t, "calibrate run --data others --far 1e-2")
	succeeds(t, "eval run --data others --mirror=false", "FAR 0.0095") // 10 of the 1,056 pairs
	succeeds(t, "export run --out m.onnx --json", `"far": 0.01`)
	fails(t, "export run --out m.onnx", "--force")
	succeeds(t, "export run --out m.pt")
	succeeds(t, "import m.pt --out imported.safetensors", "torchscript")
	succeeds(t, "finetune imported.safetensors --data others --out tuned --set rectifier.grid=2"+tiny, "before:", "validation:")
	succeeds(t, "export tuned --out tuned.onnx")

	succeeds(t, "rectify run others/synthetic-1-1 --out faces.png", "4 faces")
	if size := testkit.Must(png.DecodeConfig(strings.NewReader(read("faces.png")))); size.Width < 3*192 || size.Height < 4*192 {
		t.Errorf("the picture is %d×%d", size.Width, size.Height)
	}
	speed := testkit.FromJSON[map[string]any](t, succeeds(t, "bench --json"+tiny))
	if speed["train_images_per_second"].(float64) <= 0 || speed["embed_images_per_second"].(float64) <= 0 {
		t.Errorf("got %v", speed)
	}
}

func TestEmbedKeepsOrderAndListsWhatItSkips(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --recipe video --data faces --out run"+tiny)
	testkit.OK(t, data.MarkCrops(".")) // for the crops that leave their folder
	testkit.OK(t, os.Rename("others/synthetic-1-2/1.jpg", "=1+1.jpg"))
	testkit.Write(t, "broken.jpg", "?")
	const inputs = " others/synthetic-1-9/1.jpg broken.jpg =1+1.jpg --device cpu --set precision=fp32"
	succeeds(t, "embed run --out e.jsonl"+inputs, "skipped broken.jpg")
	succeeds(t, "embed run --out e.csv"+inputs)
	succeeds(t, "embed run --out e.npy"+inputs, "NaN")
	lines := readEmbeddings(t, "e.jsonl")
	if len(lines) != 2 || lines[1].Path != "=1+1.jpg" {
		t.Fatalf("got %v", lines)
	}
	testkit.Contains(t, read("e.csv"), fmt.Sprintf("\n'=1+1.jpg,%v,", lines[1].Embedding[0]))
	fails(t, "embed run broken.jpg --out none.npy", "1 of 1 files are unreadable")

	// A long video streams, and must give what its frames give at once.
	testkit.OK(t, os.Mkdir("video", 0o777))
	for i := range 600 {
		testkit.OK(t, os.Link(fmt.Sprintf("others/synthetic-1-3/%d.jpg", i%4+1), fmt.Sprintf("video/%d.jpg", i)))
	}
	succeeds(t, "embed run others/synthetic-1-3 video =1+1.jpg --sets --weights --out sets.jsonl --device cpu --set precision=fp32")
	sets := readEmbeddings(t, "sets.jsonl")
	testkit.Near(t, sets[1].Embedding, sets[0].Embedding, 1e-4)
	testkit.Near(t, sets[2].Embedding, lines[1].Embedding, 1e-5)
	if frame := sets[1].Frames[10]; frame.Path != "video/10.jpg" {
		t.Errorf("frame 10 is %v", frame)
	}
	testkit.Near(t, []float32{150 * sets[1].Frames[10].Weight}, []float32{sets[0].Frames[2].Weight}, 1e-4)

	rows := testkit.FromJSON[[][]float32](t, testkit.Peer(t, "readers.py", "npy", testkit.Must(filepath.Abs("e.npy"))))
	testkit.Near(t, rows[2], lines[1].Embedding, 0)
	if rows[1] != nil {
		t.Error("the broken file's row is not NaN")
	}
}

func TestOpenSetIdentificationByClassifier(t *testing.T) {
	inWorkshop(t)
	testkit.OK(t, os.Rename("others", "faces/unknown"))
	succeeds(t, "train --recipe iagg-paper --data faces --out run --set stages.mapping.length=1 --set stages.sets.length=1"+tiny, "stage mapping")
	succeeds(t, "info run", "classes:    15")
	succeeds(t, "eval run --protocol tracks --data faces --clips mild", "of the classifier")
	fails(t, "embed run faces/synthetic-0-1 --out e.npy", "--sets")
	fails(t, "embed run faces/synthetic-0-1/1.jpg --sets --out e.npy", "at least 2 frames")
}

func TestAblationContinuesAndSharesRuns(t *testing.T) {
	inWorkshop(t)
	line := "ablate --data faces --test others --out study --seeds 2 --variants no-rectifier,grid-8,no-prior,adaptive,wide:rectifier.gain=0.2" + tiny
	first := succeeds(t, line, "no-prior", "wide", "clips", "±", "→")
	stdout, stderr := run(t, 0, line)
	if stdout != first || strings.Contains(stderr, "training on") || len(testkit.Must(filepath.Glob("study/*/seed-*"))) != 8 {
		t.Errorf("the second run gave\n%s%s", stdout, stderr)
	}
	fails(t, line+"--variants grid-3", "unknown variant")
}

func TestWrongUseIsRefusedWithTheRemedy(t *testing.T) {
	inWorkshop(t)
	fails(t, "train --data faces --out run --device cuda:99", "cuda:99")
	fails(t, "train --data faces --out run --set train.step=1", "did you mean train.steps?")
	fails(t, "train --data nowhere --out run", "nowhere")
	fails(t, "info faces/synthetic-0-1/1.jpg", "not a gridface model")
	fails(t, "synth --out faces", "--force")
	if _, err := os.Stat("run"); err == nil {
		t.Error("a refused run left a folder")
	}
}

func TestReportsInARealBrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	inWorkshop(t)
	const name = `"'><script>document.title="injected"<\script><b id=injected>&amp;`
	testkit.OK(t, os.Rename("others", name))
	for person := range 12 {
		testkit.OK(t, os.Rename(fmt.Sprintf("%s/synthetic-1-%d", name, person+1), fmt.Sprint(name, "/", name, person)))
	}
	run(t, 0, "train --recipe video --data faces"+tiny, "--out", name+"run")
	run(t, 0, "eval --clips mild --report evaluation", name+"run", "--data", name)
	run(t, 0, "ablate --data faces --seeds 1 --variants grid-1"+tiny, "--test", name, "--out", name+"study")

	for folder, parts := range map[string][]string{
		name + "run":   {"Validation", "Losses", "Rectified faces", "Frame weights", "train.batch"},
		"evaluation":   {"ROC", "Scores", "Different people, with the highest scores"},
		name + "study": {"grid-1", "Landmark spread"},
	} {
		// The page forbids scripts, so a copy without that rule reports what the browser made of it.
		page := strings.Replace(read(folder+"/report.html"), "Content-Security-Policy", "none", 1) + `<script>onload = () => document.title =
			"images:" + (document.images.length > 0 && [...document.images].every(i => i.naturalWidth > 0 && i.src.startsWith("data:"))) +
			" foreign:" + (document.querySelectorAll("#injected, b").length + document.scripts.length - 1)</script>`
		args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", "file://" + testkit.Write(t, filepath.Join(t.TempDir(), "page.html"), page)}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		dom := string(testkit.Must(exec.CommandContext(t.Context(), browser, args...).Output()))
		testkit.Contains(t, dom, append(parts, "<title>images:true foreign:0</title>", "&lt;b id=injected&gt;&amp;amp;")...)
	}
}

// program is a training run as a process of its own.
type program struct {
	*exec.Cmd
	log  *bytes.Buffer
	done chan struct{}
}

func startTraining(t *testing.T, folder string, prefix ...string) program {
	return start(t, "train --data faces --out "+folder+tiny+" --device cpu "+"--set train.stages=prior,photos --set train.steps=80 --set train.checkpoint_every=2 "+
		"--set train.log_every=1 --set loss.prior=0.1 --set stages.prior.length=0.25", prefix...)
}

func start(t *testing.T, arguments string, prefix ...string) program {
	line := slices.Concat(prefix, []string{os.Args[0]}, strings.Fields(arguments))
	p := program{exec.CommandContext(t.Context(), line[0], line[1:]...), &bytes.Buffer{}, make(chan struct{})}
	p.Env = append(os.Environ(), asProgram+"=1")
	p.Stderr = p.log
	testkit.OK(t, p.Start())
	go func() {
		_ = p.Wait() // the tests read ProcessState
		close(p.done)
	}()
	return p
}

func (p program) exitCode() int {
	<-p.done
	return p.ProcessState.ExitCode()
}

// signalAfterAStep waits until the run has logged a new step, and then a little more.
func (p program) signalAfterAStep(t *testing.T, folder string, delay time.Duration, signal os.Signal) {
	size := func() int64 {
		if info, err := os.Stat(folder + "/metrics.jsonl"); err == nil {
			return info.Size()
		}
		return 0
	}
	for before := size(); size() <= before; time.Sleep(time.Millisecond) {
		select {
		case <-p.done:
			t.Fatalf("the run ended first:\n%s", p.log)
		default:
		}
	}
	time.Sleep(delay)
	testkit.OK(t, p.Process.Signal(signal))
}

func TestKilledRunEndsBitIdentical(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.OK(t, synthetic.Write("faces", 14, 4, 0))
	began := time.Now()
	if whole := startTraining(t, "whole"); whole.exitCode() != 0 {
		t.Fatal(whole.log)
	}
	step := time.Since(began) / 100
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		p := startTraining(t, "broken")
		p.signalAfterAStep(t, "broken", time.Duration(2*random.Float64()*float64(step)), syscall.SIGKILL)
		<-p.done
	}

	p := startTraining(t, "broken")
	p.signalAfterAStep(t, "broken", 0, syscall.SIGTERM)
	if p.exitCode() != 2 {
		t.Fatal(p.log)
	}
	testkit.Contains(t, p.log.String(), "run the same command again")

	// A limit on the size of files stands in for a full disk.
	p = startTraining(t, "broken", "sh", "-c", `ulimit -f 500; exec "$@"`, "sh")
	if p.exitCode() != 2 {
		t.Fatal(p.log)
	}
	testkit.Contains(t, p.log.String(), "writing broken/checkpoints", "file too large")

	p = startTraining(t, "broken")
	if p.exitCode() != 0 {
		t.Fatal(p.log)
	}
	if read("broken/model.safetensors") != read("whole/model.safetensors") {
		t.Error("the models differ")
	}
	lines := strings.Count(read("broken/metrics.jsonl"), "\n")
	files := testkit.Must(os.ReadDir("broken/checkpoints"))
	if lines != 100 || len(files) != 2 {
		t.Errorf("%d lines of metrics, and checkpoints %v", lines, files)
	}
}
