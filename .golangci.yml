version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [dialled, dialling, cancelled, cancelling, behaviour, neighbour]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Nothing can be done about a failed Close of a socket, or a failed print.
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
