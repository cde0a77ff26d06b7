package published

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model/convert"
)

// hub serves one file under any path that ends in /model, and logs each request's path and authorisation.
func hub(t *testing.T, path string) (address string, requests *[]string) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_TOKEN", "secret")
	requests = new([]string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		*requests = append(*requests, r.URL.Path+" "+r.Header.Get("Authorization"))
		if strings.HasSuffix(r.URL.Path, "/model") {
			http.ServeFile(w, r, path)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	return server.URL, requests
}

func TestAddressesAreDownloadedOnceAndOnlyTheHubGetsTheToken(t *testing.T) {
	address, requests := hub(t, "../../testdata/v1/model.safetensors")
	for range 2 {
		testkit.Must(Read(t.Context(), "hf://us/faces@v2/sub/model"))
		testkit.Must(Read(t.Context(), address+"/model"))
	}
	if got := strings.Join(*requests, "|"); got != "/us/faces/resolve/v2/sub/model Bearer secret|/model " {
		t.Errorf("the requests were %s", got)
	}
	for name, phrase := range map[string]string{
		"hf://us/faces": "OWNER/REPOSITORY/FILE", "hf://us/faces/gone": "404", address + "/model#00ff": "its SHA-256 is",
	} {
		_, err := Read(t.Context(), name)
		testkit.Fails(t, err, phrase)
	}
	if kept := testkit.Must(os.ReadDir(testkit.Must(cachePath()))); len(kept) != 2 {
		t.Errorf("the cache holds %v", kept)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	testkit.Must(Read(t.Context(), "hf://us/faces@v2/sub/model"))
	_, err := Read(t.Context(), "hf://us/faces/model")
	testkit.Fails(t, err, "HF_HUB_OFFLINE")
}

func TestANamedModelIsCheckedAndComesWithItsThreshold(t *testing.T) {
	address, requests := hub(t, testkit.Data(t, "models/mobilefacenet-ms1m.onnx"))
	m, _ := named("MobileFaceNet")
	m.URL = address + "/model"
	changed := m
	changed.SHA256 = strings.Repeat("0", 64)
	_, err := changed.locate(t.Context())
	testkit.Fails(t, err, "its SHA-256 is "+m.SHA256, "put it at")

	testkit.Must(m.locate(t.Context()))
	file := testkit.Must(Import(t.Context(), "mobilefacenet", convert.Preprocessing{})) // from the copy in the cache
	if file.Card.Threshold.FAR != 1e-3 || file.Card.Backbone.Mean != m.Mean || len(*requests) != 2 {
		t.Errorf("got %+v after %v", file.Card, *requests)
	}

	t.Chdir(t.TempDir())
	testkit.Write(t, filepath.Join("mobilefacenet", "model.safetensors"), "")
	if path := testkit.Must(Locate(t.Context(), "mobilefacenet")); path != "mobilefacenet" {
		t.Errorf("a run of that name gives way to %s", path)
	}
}
