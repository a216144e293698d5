"""Python runs this as it starts, since memcast has put this folder on PYTHONPATH. Any Python may, so it does little."""

import os
import sys

if sys.version_info >= (3, 10) and "MEMCAST_LOGS" in os.environ:
    import importlib.machinery
    import importlib.util

    import memcast_hooks.warming

    memcast_hooks.wait_for_torch()

    # This file hides the installation's own.
    others = [folder for folder in sys.path if folder != os.environ["MEMCAST_HOOKS"]]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))

    memcast_hooks.warming.serve()
