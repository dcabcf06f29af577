"""The process that runs one model. It answers calls from stdin until the pool lets go of it."""

import gc
import json
import os
import sys

from cohort_frames import take_standard_streams

from .errors import InputError


def main() -> None:
    launch = json.loads(sys.argv[1])
    calls, replies = take_standard_streams()
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    # On a GPU, transformers would otherwise fetch compiled kernels from the hub and run them.
    os.environ["USE_HUB_KERNELS"] = "NO"

    from .serve import serve, serve_failure

    # The import's objects stay for good, and searching them for garbage would take a seventh of its time.
    gc.disable()
    try:
        from .engine import Engine
    except ImportError as error:
        requirements = os.path.abspath("requirements.txt")
        fault = f"{sys.executable} cannot run the torch engine ({error})."
        serve_failure(calls, replies, InputError(f"{fault} Install {requirements} in it."))
    else:
        gc.freeze()
        gc.enable()
        serve(calls, replies, lambda reporter: Engine(launch, reporter))


main()
