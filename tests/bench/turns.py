"""What the benchmarks share: where things are, and how a figure is printed."""
import os
import statistics
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FABRIC_CHECK_BUILD", SOURCE / "build")).resolve()


def ratio(what: str, ours: list[float], baseline: list[float], target: str = "",
          unit: str = "ms") -> None:
    """Prints the ratio of the two medians."""
    a, b = statistics.median(ours), statistics.median(baseline)
    goal = f"; target {target}" if target else ""
    print(f"{what}: {a / b:.2f} ({a:.1f} {unit} / {b:.1f} {unit}{goal})", flush=True)
