#!/usr/bin/env bash
# For builds for other systems, after common.sh: `zig-c++`, from PyPI, Wine's settings, and in $work/include those of the
# dependencies that such a compiler does not find.
# shellcheck disable=SC2154
zig=${XDG_CACHE_HOME:-$HOME/.cache}/lathe-zig
{
  flock 9
  [[ -x $zig/bin/python-zig ]] || { python3 -m venv "$zig" && quietly "$zig/bin/pip" install ziglang==0.15.2; }
} 9<"$root/tests/embedding/foreign.sh"

mkdir -p "$work"/{tools,include/OpenCL}
printf '#!/bin/sh\nexec "%s" c++ -Wno-nullability-completeness -Wno-unused-command-line-argument "$@"\n' "$zig/bin/python-zig" >"$work/tools/zig-c++"
chmod +x "$work/tools/zig-c++"
export PATH=$work/tools:$PATH WINEPREFIX=$zig/wine WINEDEBUG=-all ZIG_LOCAL_CACHE_DIR=$work/zig

cp -rs /usr/include/{fp16.h,fp16,CL} "$work/include"
echo '#include <CL/opencl.h>' >"$work/include/OpenCL/opencl.h" # Where Debian's OpenCL-CLHPP looks on macOS.
