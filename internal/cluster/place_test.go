package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/gridface/gridface/internal/testkit"
)

func placeIn(t *testing.T, environment string) (*Place, error) {
	for entry := range strings.FieldsSeq(environment) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return FindPlace()
}

func TestPlaces(t *testing.T) {
	const torchrun, srun = "RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=7 ", "SLURM_JOB_ID=1 SLURM_NTASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1 "
	for environment, want := range map[string]*Place{
		torchrun: {Size: 4, LocalSize: 2, host: "head", port: 7, serves: true, prefix: "gridface/"},
		torchrun + "TORCHELASTIC_USE_AGENT_STORE=True TORCHELASTIC_RESTART_COUNT=2": {Size: 4, LocalSize: 2, host: "head", port: 7, prefix: "gridface/2"},
		srun + "SLURM_STEP_NODELIST=gpu-[007-009,12]b,other SLURM_STEP_NUM_NODES=2": {Rank: 5, Size: 8, LocalRank: 1, LocalSize: 4, host: "gpu-007b", port: 20016, prefix: "gridface/"},
		srun:                      nil, // a batch script
		torchrun + "WORLD_SIZE=1": nil,
	} {
		t.Run("", func(t *testing.T) {
			if got := testkit.Must(placeIn(t, environment)); (got == nil) != (want == nil) || got != nil && *got != *want {
				t.Errorf("%s gives %+v", environment, got)
			}
		})
	}
	for wrong, phrase := range map[string]string{"RANK=4": "only 4 processes", "MASTER_PORT=x": `MASTER_PORT is "x"`, "MASTER_ADDR=": "MASTER_ADDR must"} {
		t.Run("", func(t *testing.T) {
			_, err := placeIn(t, torchrun+wrong)
			testkit.Fails(t, err, phrase)
		})
	}
}

func TestSilentRanksAreNamed(t *testing.T) {
	now := time.Now()
	long := time.Now().Add(-2 * lostAfter)
	w := &watch{place: &Place{Rank: 1, host: "head", port: 7}, store: now, heard: []time.Time{now, long, long, now, {}}}
	testkit.Fails(t, w.lost(lostAfter), "rank 2 and rank 4 ended")
	w.store = long
	testkit.Fails(t, w.lost(lostAfter), "rank 0, at head:7")
}
