version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, intrange, misspell, nilerr, revive, unconvert, unparam, usetesting, wastedassign]
  settings:
    errcheck:
      # Printing to the terminal, and closing what was only read.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, (net.Conn).Close, (net.Listener).Close, (*net.TCPListener).Close, (*github.com/google/renameio/v2.PendingFile).Cleanup]
    gocritic:
      disabled-checks: [ifElseChain]
  exclusions:
    rules:
      - {path: tensor/internal/, text: dupSubExpr} # it sees the code that cgo generates
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
