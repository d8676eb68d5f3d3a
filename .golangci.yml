version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nilerr, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
