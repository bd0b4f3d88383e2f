name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    container:
      # Root in Debian, as .ci/run needs for Slurm, whose host name must resolve to loopback.
      image: python:${{ matrix.python }}-bookworm
      options: --hostname localhost --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
