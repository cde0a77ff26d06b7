// Package filename stores the names of files in JSON, which would otherwise replace every byte that is not UTF-8.
package filename

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Name is any bytes. In JSON it is a string if it is UTF-8, or else {"bytes": base64}.
type Name string

type raw struct {
	Bytes []byte `json:"bytes"`
}

// MarshalJSON implements json.Marshaler.
func (n Name) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(raw{[]byte(n)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Name) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		return json.Unmarshal(text, (*string)(n))
	}
	var stored raw
	err := json.Unmarshal(text, &stored)
	*n = Name(stored.Bytes)
	return err
}
