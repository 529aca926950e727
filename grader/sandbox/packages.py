"""What to ask pip for, so that another machine can import numpy and the allowed packages."""

from collections.abc import Iterable
from importlib import metadata

from grader.errors import UnusableInput

# Asking for one of these by its import name would fail, or install a stranger's package.
RENAMED = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "mpl_toolkits": "matplotlib",
    "PIL": "pillow",
    "pylab": "matplotlib",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def requirements(allow: Iterable[str]) -> dict[str, str]:
    """pip's requirement for each import name."""
    wanted = {"numpy": "numpy>=1.26"}
    for module in allow:
        name = module.partition(".")[0]
        if not all(part.isidentifier() for part in module.split(".")) or name == "grader":
            raise UnusableInput(
                f"--allow takes a name that students import, such as sklearn, not {module!r}."
            )
        if name not in wanted:
            wanted[name] = RENAMED.get(name) or metadata.packages_distributions().get(name, [name])[0]
    return wanted
