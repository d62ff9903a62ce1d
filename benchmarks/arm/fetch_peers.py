"""Unpacks the peers into the user's cache, without installing them. As a script, it fetches ACL's headers alone."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from workshop import ACL_HEADERS, CACHE, GUEST, ROOT, locked, run

# Debian's own revisions stay open, as its archive keeps only the last.
SUITE = "trixie"
PYTHON = "3.13"
SYSTEM = ["libc6", "libgcc-s1", "libstdc++6", "libbz2-1.0", "libexpat1", "libffi8", "liblzma5", "libssl3t64", "zlib1g"]
SYSTEM += ["libzstd1", f"python{PYTHON}-minimal", f"libpython{PYTHON}-minimal", f"libpython{PYTHON}-stdlib"]

# No registry has the headers of the ACL in this wheel, so Debian's, of 24.11, stand in. The tensor classes have the
# same sizes in both. The functions' classes are no larger in the library, which also constructs and destroys them.
ACL_VERSION = "52.6"
TORCH = "torch==2.10.0"
HEADERS = "libarm-compute-dev=24.11+dfsg-*"

WHEELS = ["ai-edge-litert", "onnxruntime", "numpy", "flatbuffers", "ml-dtypes", "typing-extensions"]
PINS = ROOT / "benchmarks/peers/requirements.txt"

# The peers would otherwise see the host's cores and caches.
BOARD_FILES = {f"sys/devices/system/cpu/{name}": "0\n" for name in ("kernel_max", "possible", "present", "online")}


def unpack_debian(packages: list[str], destination: Path) -> None:
    """Takes arm64 packages from the host's Debian mirror, through an apt state of its own."""
    if not shutil.which("apt-get"):
        sys.exit("the peers need Debian's packages, and this system has no apt-get")
    sources = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    if not (mirrors := [uri for uri in sources if uri.rstrip("/").endswith("/debian")]):
        sys.exit("the peers need Debian's packages, and apt's sources have no Debian mirror")
    with tempfile.TemporaryDirectory() as temporary:
        state = Path(temporary)
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources.list").write_text(f"deb [signed-by={keyring} target=Packages] {mirrors[0]} {SUITE} main\n")
        options = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": state}
        options |= {"Dir::State::status": state / "status", "Dir::Cache": state}
        options |= {"Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": "-"}
        apt = ["apt-get", *(f"-o{key}={value}" for key, value in options.items())]
        run(*apt, "update", "--error-on=any")
        run(*apt, "download", *packages, cwd=state)
        for package in state.glob("*.deb"):
            run("dpkg-deb", "--extract", package, destination)


def pip(*arguments: object) -> None:
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("_2_28", "_2_27", "2014")]
    run(
        sys.executable,
        "-m",
        "pip",
        *arguments,
        *platforms,
        "--python-version",
        PYTHON,
        "--only-binary=:all:",
        "--no-deps",
    )


def fill_once(folder: Path, contents: list[str], fill: Callable[[], None]) -> None:
    stamp, wanted = folder / "contents", " ".join(contents)
    with locked(CACHE):
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"unpacking into {folder}: {wanted}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill()
            stamp.write_text(wanted)


def fetch_headers() -> None:
    def fill() -> None:
        with tempfile.TemporaryDirectory() as temporary:
            unpack_debian([HEADERS], Path(temporary))
            for name in "arm_compute", "half", "support":
                shutil.copytree(Path(temporary, "usr/include/aarch64-linux-gnu", name), ACL_HEADERS / name)

    fill_once(ACL_HEADERS, [HEADERS], fill)


def fetch_all() -> dict[str, str]:
    """Returns each peer's version."""
    versions = dict(line.split("==") for line in PINS.read_text().split())
    wheels = [f"{name}=={versions[name]}" for name in WHEELS]

    def fill() -> None:
        unpack_debian(SYSTEM, GUEST)
        (GUEST / "lib").symlink_to("usr/lib")
        for name, text in BOARD_FILES.items():
            (GUEST / name).parent.mkdir(parents=True, exist_ok=True)
            (GUEST / name).write_text(text)
        pip("install", "--no-compile", "--target", GUEST / "wheels", *wheels)
        with tempfile.TemporaryDirectory() as temporary:
            pip("download", "--dest", temporary, TORCH)
            (GUEST / "acl").mkdir()
            with zipfile.ZipFile(next(Path(temporary).glob("*.whl"))) as wheel:
                for name in "libarm_compute.so", "libgomp.so.1":
                    (GUEST / "acl" / name).write_bytes(wheel.read(f"torch/lib/{name}"))
        if f"arm_compute_version=v{ACL_VERSION}.".encode() not in (GUEST / "acl/libarm_compute.so").read_bytes():
            sys.exit(f"{TORCH} does not hold ACL {ACL_VERSION}")

    fetch_headers()
    fill_once(GUEST, [SUITE, *SYSTEM, TORCH, *wheels], fill)
    return {"ACL": ACL_VERSION, "LiteRT": versions["ai-edge-litert"], "ONNX Runtime": versions["onnxruntime"]}


if __name__ == "__main__":
    fetch_headers()
