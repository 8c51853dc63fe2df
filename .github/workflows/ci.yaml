name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile default
      # The test hosts are Debian, whose keys Ubuntu lacks.
      - run: tests/install debian-archive-keyring
      - run: .ci/run
