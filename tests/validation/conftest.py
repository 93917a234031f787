import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))  # The comparisons lie beside the package, not in it.
