import importlib.util
import json
import sys
from types import SimpleNamespace

from memcast_hooks.refusals import BAD_INPUT, refuse


def main() -> None:
    request = SimpleNamespace(**json.loads(sys.argv[1]))
    for package in ("torch", "transformers", *(["peft"] if request.lora_rank else [])):
        if not importlib.util.find_spec(package):
            remedy = f"Install it: {sys.executable} -m pip install {package}. MEMCAST_PYTHON names another Python."
            refuse(BAD_INPUT, f"this job needs the package {package}, which is not installed", remedy)

    from memcast_hub import building, running

    model = building.build_model(request)
    running.run(model, request)


main()
