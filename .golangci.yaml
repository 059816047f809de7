version: "2"

run:
  tests: true
  # Two runs on one machine take turns, and neither fails.
  allow-serial-runners: true

linters:
  # errcheck, govet, ineffassign, staticcheck and unused.
  default: standard
  enable:
    - bidichk # invisible characters that reorder source text
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint # comparisons and wraps that lose an error's cause
    - gocheckcompilerdirectives # a misspelt go:embed is otherwise a comment
    - godox # open work belongs in the tracker
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  # Left off on purpose:
  #   gosec: it flags each file and program that an operator names, which is what settings are for.
  #   wrapcheck: errors are wrapped where that adds a fact, not at each package boundary.
  #   funlen, gocyclo, lll: a count is a poor judge of clarity.

  settings:
    depguard:
      rules:
        one-logger:
          deny:
            - pkg: log$
              desc: use log/slog
    errcheck:
      exclude-functions:
        # Nothing can be done about a failed write to the terminal.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # Deferred after a commit, it always reports that the transaction is over.
        - (github.com/jackc/pgx/v5.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          # Packages are named for the domain, and so are their main types.
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: var-naming
          # The package that signs and seals is called crypto, like the standard library's.
          arguments: [[], [], [{ skip-package-name-checks: true }]]

  exclusions:
    presets:
      # Errors from Close and Remove in clean-up. Code that must know, such as after a write, checks them.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
