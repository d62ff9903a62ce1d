#!/usr/bin/env python3
"""Builds and runs the differential test in agree/. Arguments are the numbers of trials to run alone."""

import subprocess
import sys

import workshop

if __name__ == "__main__":
    print(f"Peers: {workshop.fetch_peers()}", flush=True)
    workshop.build(["agree-with-acl"])
    sys.exit(subprocess.call([*workshop.emulated("agree-with-acl", counted=False), *sys.argv[1:]]))
