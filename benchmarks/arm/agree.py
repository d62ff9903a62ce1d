#!/usr/bin/env python3
"""Builds and runs the differential test in agree/. Arguments are the numbers of trials to run alone."""

import subprocess
import sys

import workshop
from fetch_peers import fetch_all

if __name__ == "__main__":
    if not all(word.isdecimal() for word in sys.argv[1:]):
        sys.exit("usage: ./dev compare-arm agree [TRIAL...], where a trial is a number")
    print(f"Against ACL {fetch_all()['ACL']}", flush=True)
    program = workshop.build("baseline", ["agree-with-acl"]) / "agree-with-acl"
    sys.exit(subprocess.call([*workshop.emulator("baseline"), program, *sys.argv[1:]]))
