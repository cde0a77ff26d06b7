package published

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/internal/download"
)

const hubScheme = "hf://"

func isAddress(name string) bool {
	return slices.ContainsFunc([]string{hubScheme, "https://", "http://"}, func(scheme string) bool { return strings.HasPrefix(name, scheme) })
}

// digest names a place in the cache after all that its content depends on.
func digest(value any) string {
	text, _ := json.Marshal(value) // plain values
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// locateAddress downloads once. An address may end in #SHA256, which the content must then have.
func locateAddress(ctx context.Context, name string) (string, error) {
	const mostBytes = 8 << 30
	address, checksum, _ := strings.Cut(name, "#")
	remote := download.File{URL: address, SHA256: strings.ToLower(checksum), MostBytes: mostBytes}
	place, isOnHub := strings.CutPrefix(address, hubScheme)
	if isOnHub {
		var err error
		if remote.URL, err = hubURL(place); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		remote.Token = hubToken()
	}
	parsed, err := url.Parse(remote.URL)
	if err != nil {
		return "", err
	}
	local, err := cachePath(digest([]string{remote.URL, remote.SHA256}) + "-" + path.Base("/file/"+strings.Trim(parsed.Path, "/")))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(local); err == nil {
		return local, nil
	}
	if isOnHub && slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", fmt.Errorf("%s has not been downloaded, and HF_HUB_OFFLINE is set", name)
	}
	logrus.Infof("downloading %s", parsed.Redacted())
	if err := remote.To(ctx, local); err != nil {
		return "", fmt.Errorf("%s could not be downloaded: %w", parsed.Redacted(), err)
	}
	return local, nil
}

// hubURL takes OWNER/REPOSITORY[@REVISION]/FILE.
func hubURL(place string) (string, error) {
	parts := strings.SplitN(place, "/", 3)
	if len(parts) < 3 || slices.Contains(parts, "") {
		return "", fmt.Errorf("write %sOWNER/REPOSITORY/FILE, or %[1]sOWNER/REPOSITORY@REVISION/FILE", hubScheme)
	}
	repository, revision, _ := strings.Cut(parts[1], "@")
	return url.JoinPath(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), parts[0], repository, "resolve", cmp.Or(revision, "main"), parts[2])
}

// hubToken is HF_TOKEN, or what the hub's own client has saved at login.
func hubToken() string {
	cache, _ := os.UserCacheDir() // without one there is no saved token
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	return cmp.Or(os.Getenv("HF_TOKEN"), strings.TrimSpace(string(saved)))
}
