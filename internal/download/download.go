// Package download fetches a file once, whole or not at all.
package download

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/gridface/gridface/internal/atomicfile"
)

// File is something on a server.
type File struct {
	URL       string
	SHA256    string // in hexadecimal; empty if any content will do
	Token     string // a bearer token, which does not follow a redirect to another host
	MostBytes int64
}

// patience is how long a server may send nothing.
const patience = time.Minute

// To writes the file to a path. Its errors lack the URL, which callers put first.
func (f File) To(ctx context.Context, path string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server has sent nothing for %v", patience)) })
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return err
	}
	if f.Token != "" {
		request.Header.Set("Authorization", "Bearer "+f.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	return atomicfile.WriteShareable(path, func(w io.Writer) error {
		return f.copy(io.MultiWriter(w, heard{silence}), response.Body)
	})
}

// ReadCopy reads the file from a path, where it has been put earlier.
func (f File) ReadCopy(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	err = f.copy(&content, file)
	return content.Bytes(), err
}

// copy fails if the content is too long, or is not the file's.
func (f File) copy(to io.Writer, from io.Reader) error {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, f.MostBytes+1))
	if err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", hash.Sum(nil)); f.SHA256 != "" && sum != f.SHA256 {
		return fmt.Errorf("it is another file: its SHA-256 is %s, not %s", sum, f.SHA256)
	}
	if size > f.MostBytes {
		return errors.New("it is larger than any model should be")
	}
	return nil
}

// heard starts a timer anew with each write.
type heard struct{ *time.Timer }

func (h heard) Write(content []byte) (int, error) {
	h.Reset(patience)
	return len(content), nil
}
