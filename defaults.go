// Package defaults carries config.yaml into the program. Go can embed a file only from its own folder or below.
package defaults

import _ "embed"

// YAML is config.yaml: every setting, with its default.
//
//go:embed config.yaml
var YAML []byte
