"""
Runs the torch engine's CUDA path on a CPU, with tensors that have no values. See docs/architecture.md.

PyTorch looks for CUDA only once, as it is imported. So importing this package first compiles and loads
cuda_hooks.cpp, which needs a C++ compiler and a build of PyTorch for CPUs.
"""

import ctypes
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def load_cuda_hooks() -> None:
    if "torch" in sys.modules:
        raise ImportError("Import the rehearsal before torch.")
    # pip keeps the headers and libraries in the package, and conda in the environment.
    roots = [Path(importlib.util.find_spec("torch").origin).parent, Path(sys.prefix)]
    paths = [
        flag for root in roots for flag in (f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib")
    ]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/cuda_hooks.so"
        command = ["c++", "-std=c++20", "-shared", "-fPIC", "-o", library, HERE / "cuda_hooks.cpp"]
        subprocess.run([*command, *paths, "-lc10", "-ltorch_cpu"], check=True)
        ctypes.CDLL(library)


load_cuda_hooks()
sys.path.append(str(HERE.parent.parent / "python"))
